"""Dates, times and zones, as logs and recorders' file names spell them."""
