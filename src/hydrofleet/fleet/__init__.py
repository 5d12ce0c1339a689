"""The fleet file: who is in a fleet, how they are linked, and their keys."""
