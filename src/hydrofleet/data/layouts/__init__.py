"""Folder layouts. Add one as a file here with `fits` and `read`; `data.layout` takes its name."""
