"""Predicting on archives of any size: windows, passages, tables and plots."""
