"""How unlike the labelled training clips a clip is, which decides when a model says `unknown`.

It reads the profile and not the network, whose features learn to ignore all that does not tell
its own classes apart.
"""

import math
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hydrofleet.features import profile
from hydrofleet.models.scalers import ColumnScaler
from hydrofleet.models.weights import load_tensors

# Lines and beats differ from ship to ship, and the broadband shape far less.
_SHARES = {"broadband": 4, "tonal": 1, "modulation": 1}
_FOLDS = 10


class Novelty(nn.Module):
    """Profiles to their distance from the nearest `known` one, as a multiple of the limit."""

    known: Tensor
    limit: Tensor
    weights: Tensor

    def __init__(self, known: Tensor) -> None:
        super().__init__()
        self.scaler = ColumnScaler(list(profile.PARTS.values()))
        self.scaler.fit(known)
        shares = [torch.full([size], _SHARES[part]) for part, size in profile.PARTS.items()]
        self.register_buffer("weights", torch.cat(shares).sqrt())
        self.register_buffer("known", self.scaler(known) * self.weights)
        self.register_buffer("limit", torch.ones(()))

    @classmethod
    def fit(cls, known: Tensor, groups: Tensor, validation: Tensor, *, keep: float) -> Self:
        """Set the limit so that the share `keep` of unheard groups' clips stay within it."""
        novelty = cls(known)
        # To a fit without its group, a training clip is as unheard as a validation clip.
        folds = groups.unique(return_inverse=True)[1] % _FOLDS
        apart = [folds == fold for fold in folds.unique()]
        distances = [cls(known[~own])(known[own]) for own in apart if not own.all()]
        unheard = torch.cat([*distances, novelty(validation)])
        limit = unheard.quantile(keep, interpolation="higher").clamp_min(1e-6)
        novelty.limit.fill_(limit if keep < 1 else math.inf)
        return novelty

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_tensors(path)
        novelty = cls(tensors["known"])
        novelty.load_state_dict(tensors)
        return novelty

    def forward(self, profiles: Tensor) -> Tensor:
        ours = self.scaler(profiles) * self.weights
        nearest = (self.known.square().sum(1) - 2 * linear(ours, self.known)).amin(1)
        return (nearest + ours.square().sum(1)).clamp_min(0).sqrt() / self.limit
