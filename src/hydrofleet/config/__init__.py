"""Settings, recipes, and the constants that every part shares."""
