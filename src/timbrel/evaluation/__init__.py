"""Labelled corpora, trials and metrics."""
