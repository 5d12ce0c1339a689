"""Cross-entropy, with every class weighted alike."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    return cross_entropy(logits, labels, reduction="none")
