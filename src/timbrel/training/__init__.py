"""Fitting of systems. Only this package imports torch."""
