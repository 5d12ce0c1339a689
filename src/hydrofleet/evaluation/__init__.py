"""Scores with intervals, the test against chance, and the report's charts."""
