"""The gate, which decides whether a model becomes the champion. Start at `gate.py`."""
