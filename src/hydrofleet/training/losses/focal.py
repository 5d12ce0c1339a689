"""Cross-entropy, less where a clip is already right (Lin et al. 2017, gamma = 2)."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def loss(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    each = cross_entropy(logits, labels, reduction="none")
    return (1 - (-each).exp()).square() * each
