"""Listing recordings, storing their clips, and splitting them into a data set."""
