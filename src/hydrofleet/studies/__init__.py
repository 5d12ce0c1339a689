"""Studies: grids of runs, such as the experiments of the DART-MT paper."""
