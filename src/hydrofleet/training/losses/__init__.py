"""Supervised losses. Add a file here, and `train.loss` accepts its name.

The file's `loss(logits, labels, class_weights)` returns one loss for each labelled clip.
"""
