"""Supervised losses. Add one as a file here, and `train.loss` takes its name.

Its `loss` gives each labelled clip's loss, from the logits, the labels and the classes' weights.
"""
