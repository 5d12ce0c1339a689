"""DMTC: the USVs' vectors are combined, and a broad learning system predicts the class."""
