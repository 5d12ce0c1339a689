"""KFP components: typed artifacts in and out, and one call into the library."""
