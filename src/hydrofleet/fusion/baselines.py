"""The DMTC paper's classifiers, which `study fusion` compares with the fuser."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad import BroadFit


def average_vote(logits: Tensor, present: Tensor) -> Tensor:
    """The log of the present USVs' mean scores, from logits (samples, USVs, classes)."""
    return ((logits.softmax(-1) * present[..., None]).sum(1) / present.sum(1, keepdim=True)).log()


class PlainHead:
    """A broad learning head that is not told which USVs, or how many, took part."""

    def __init__(self, passes: Sequence[Tensor], labels: Tensor, settings: FusionSettings) -> None:
        """Each of `passes` holds features of the same samples."""
        self.centre = passes[0].mean(0)
        self.spread = passes[0].var(0).sum().sqrt().clamp_min(1e-6)
        fit = BroadFit(len(self.centre), int(labels.max()) + 1, ridge=settings.ridge)
        fit.add_nodes(settings.nodes)
        weights = torch.full(labels.shape, 1 / len(passes))
        for features in passes:
            fit.add_samples((features - self.centre) / self.spread, labels, weights)
        self.head = fit.head()

    def __call__(self, features: Tensor) -> Tensor:
        return self.head((features - self.centre) / self.spread)
