"""Choosing what to label next, and writing it out for people to review."""
