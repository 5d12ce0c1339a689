"""The steps of a pipeline. Each is one function, which one KFP component calls."""
