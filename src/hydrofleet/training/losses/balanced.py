"""Class-balanced cross-entropy."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """DART-MT's equation 10, before the mean over clips."""
    return cross_entropy(logits, labels, class_weights, reduction="none")
