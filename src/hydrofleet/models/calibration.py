"""Temperature scaling, which changes a network's confidence but never its predicted class."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def best_scale(logits: Tensor, labels: Tensor, *, groups: int) -> float:
    """The factor on `logits` that gives held-out `labels` the highest likelihood.

    A few correctly predicted groups do not justify certainty, so the labels are smoothed as if one
    more group had a random label.
    """
    scales = torch.logspace(-2, 2, 161)
    smoothing = 1 / (groups + 1)
    losses = [cross_entropy(scale * logits, labels, label_smoothing=smoothing) for scale in scales]
    return float(scales[torch.stack(losses).argmin()])
