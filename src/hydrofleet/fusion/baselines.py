"""The DMTC paper's own ways to decide, which `study fusion` sets beside the fuser."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad import BroadFit


def average_vote(logits: Tensor, present: Tensor) -> Tensor:
    """Logits (moments, USVs, classes) to the log of the present USVs' mean scores."""
    return ((logits.softmax(-1) * present[..., None]).sum(1) / present.sum(1, keepdim=True)).log()


class PlainHead:
    """A broad learning head on features as they are, with no regard to who was present."""

    def __init__(
        self, features: Sequence[Tensor], labels: Tensor, settings: FusionSettings
    ) -> None:
        """`features` holds passes over the same samples."""
        self.centre, self.size = (
            features[0].mean(0),
            features[0].var(0).sum().sqrt().clamp_min(1e-6),
        )
        fit = BroadFit(len(self.centre), int(labels.max()) + 1, ridge=settings.ridge)
        fit.add_nodes(settings.nodes)
        for own in features:
            weights = torch.full(labels.shape, 1 / len(features))
            fit.add_samples((own - self.centre) / self.size, labels, weights)
        self.head = fit.head()

    def __call__(self, features: Tensor) -> Tensor:
        return self.head((features - self.centre) / self.size)
