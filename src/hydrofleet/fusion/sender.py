"""The vector that a USV sends, which is of one size and meaning whatever its backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_REFERENCES = 4  # networks whose features set the common space
_CLIPS = 8_000
_RIDGE = 1e-3


class Sender(nn.Module):
    """A network's hidden features and logits to its vector: the logits, then `width` features."""

    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(hidden, width).requires_grad_(False)

    def forward(self, hidden: Tensor, logits: Tensor) -> Tensor:
        return torch.cat([logits - logits.mean(1, keepdim=True), self.projection(hidden)], dim=1)


def fit_senders(hidden: Sequence[Tensor], width: int) -> list[Sender]:
    """From several networks' features of the same clips.

    Each learns to predict their joint principal components, so that averaging compares like with
    like. Two networks' own features have nothing in common, even where their widths agree.
    """
    hidden = [own[:: 1 + len(own) // _CLIPS] for own in hidden]
    centred = [own.double() - own.mean(0) for own in hidden]
    sizes = [own.square().sum(1).mean().sqrt().clamp_min(1e-9) for own in centred]
    units = [own / size for own, size in zip(centred, sizes, strict=True)]
    joint = torch.cat(units[:_REFERENCES], dim=1)
    axes = torch.pca_lowrank(joint, min(width, *joint.shape), niter=4)[2]
    common = pad(joint @ axes, (0, width - axes.shape[1]))
    senders = []
    for own, unit, size in zip(hidden, units, sizes, strict=True):
        gram = unit.T @ unit + _RIDGE * len(unit) / unit.shape[1] * torch.eye(unit.shape[1])
        matrix = (torch.linalg.solve(gram, unit.T @ common) / size).float()
        sender = Sender(*matrix.shape)
        sender.projection.weight.copy_(matrix.T)
        sender.projection.bias.copy_(-own.mean(0) @ matrix)
        senders.append(sender)
    return senders
