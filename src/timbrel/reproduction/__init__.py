"""The two papers' experiments, on any labelled corpus."""
