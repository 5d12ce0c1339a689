"""What every way of learning takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from hydrofleet.config.settings import Recipe
from hydrofleet.features import Features

CurvePoint = dict[str, float]
CurveCallback = Callable[[CurvePoint], None]


@dataclass(frozen=True)
class Examples:
    """What a network learns from. The index tensors name clips, and may repeat them."""

    features: Callable[[Tensor], Features]
    labels: Tensor  # of every clip
    labelled: Tensor
    unlabelled: Tensor
    validation: Tensor
    # The same clips with their waveforms changed, where the recipe asks for that.
    changed: Callable[[Tensor, torch.Generator], Features] | None = None


class Checkpoints(Protocol):
    def load(self) -> dict[str, Tensor] | None: ...

    def save(self, state: dict[str, Tensor]) -> None: ...


class Trainer(Protocol):
    steps: int
    curve: list[CurvePoint]

    def fit(
        self, recipe: Recipe, report: CurveCallback, checkpoints: Checkpoints | None = None
    ) -> None:
        """Learn, and report each point of the curve."""

    def result(self) -> nn.Module:
        """What is kept once `fit` returns."""


def subsample(items: Tensor, most: int) -> Tensor:
    """At most `most` of `items`, evenly spread."""
    if len(items) <= most:
        return items
    return items[torch.arange(most) * len(items) // most]


def subsample_by_class(clips: Tensor, labels: Tensor, most: int) -> Tensor:
    """At most `most` of `clips`, taken from the largest classes first."""
    classes = sorted((clips[labels[clips] == own] for own in labels[clips].unique()), key=len)
    chosen: list[Tensor] = []
    for own in classes:
        room = (most - sum(map(len, chosen))) // (len(classes) - len(chosen))
        chosen.append(subsample(own, room))
    return torch.cat(chosen).sort().values
