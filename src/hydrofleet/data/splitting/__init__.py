"""Splitting recordings into training, validation and test sets, with no vessel in two."""
