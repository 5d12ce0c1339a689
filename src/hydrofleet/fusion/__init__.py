"""DMTC: the USVs agree on one feature vector, and a broad learning system names its class."""
