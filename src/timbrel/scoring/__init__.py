"""Raw scores to calibrated scores and decisions."""
