"""Samples to frames: speech detection, quality, LPC cepstra and mel bands."""
