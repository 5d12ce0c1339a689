"""Focal loss, which discounts clips that are already predicted well (Lin et al. 2017, gamma 2)."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    losses = cross_entropy(logits, labels, reduction="none")
    return (1 - (-losses).exp()).square() * losses
