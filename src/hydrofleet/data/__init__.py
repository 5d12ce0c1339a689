"""Recordings in, a split table of clips out."""
