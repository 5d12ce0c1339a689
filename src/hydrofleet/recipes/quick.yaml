# A minute or two on two cores.
