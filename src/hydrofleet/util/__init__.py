"""Small helpers that know nothing of ships or models."""
