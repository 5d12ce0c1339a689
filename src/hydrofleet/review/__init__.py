"""Choosing what to label next, and handing it to people."""
