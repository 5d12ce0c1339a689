"""A model version on disk: writing it, loading it and exporting it."""
