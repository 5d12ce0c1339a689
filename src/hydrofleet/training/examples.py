"""The inputs and the interface that all trainers share, and ways to subsample clips."""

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
    """A network's training data. Its index tensors number the clips, and may repeat them."""

    features: Callable[[Tensor], Features]
    labels: Tensor  # of every clip
    labelled: Tensor
    unlabelled: Tensor
    validation: Tensor
    # The features of clips whose waveforms are augmented, if the recipe asks for that.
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
        """Train, and pass each point of the learning curve to `report`."""

    def result(self) -> nn.Module:
        """The trained module, once `fit` has returned."""


def subsample(items: Tensor, limit: int) -> Tensor:
    """At most `limit` of `items`, evenly spaced."""
    if len(items) <= limit:
        return items
    return items[torch.arange(limit) * len(items) // limit]


def subsample_by_class(clips: Tensor, labels: Tensor, limit: int) -> Tensor:
    """At most `limit` of `clips`. The largest classes are thinned first."""
    classes = sorted((clips[labels[clips] == label] for label in labels[clips].unique()), key=len)
    chosen: list[Tensor] = []
    for members in classes:
        quota = (limit - sum(map(len, chosen))) // (len(classes) - len(chosen))
        chosen.append(subsample(members, quota))
    return torch.cat(chosen).sort().values
