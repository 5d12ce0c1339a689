"""Temperature scaling, which changes how sure scores are and never which class wins."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def best_scale(logits: Tensor, labels: Tensor, *, groups: int) -> float:
    """The factor on `logits` that gives held-out `labels` the highest likelihood.

    A few groups that all come out right do not prove certainty, so the labels are smoothed as if
    one more group had been a guess.
    """
    scales = torch.logspace(-2, 2, 161)
    smoothing = 1 / (groups + 1)
    losses = [cross_entropy(scale * logits, labels, label_smoothing=smoothing) for scale in scales]
    return float(scales[torch.stack(losses).argmin()])
