"""Novelty, the out-of-distribution score that decides when a model predicts `unknown`.

It uses the profile and not the network's features, because a network learns to ignore whatever
does not separate its classes.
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

# Tonals and modulation vary from ship to ship, and the broadband spectrum far less.
_SHARES = {"broadband": 4, "tonal": 1, "modulation": 1}
_FOLDS = 10


class Novelty(nn.Module):
    """Each profile's distance from the nearest `known` profile, as a multiple of the limit."""

    def __init__(self, known: Tensor) -> None:
        super().__init__()
        self.scaler = ColumnScaler(list(profile.PARTS.values()))
        self.scaler.fit(known)
        shares = [torch.full([size], _SHARES[part]) for part, size in profile.PARTS.items()]
        self.weights = nn.Buffer(torch.cat(shares).sqrt())
        self.known = nn.Buffer(self.scaler(known) * self.weights)
        self.limit = nn.Buffer(torch.ones(()))

    @classmethod
    def fit(cls, known: Tensor, groups: Tensor, validation: Tensor, *, keep: float) -> Self:
        """Set the limit so that the fraction `keep` of held-out clips stays within it."""
        novelty = cls(known)
        # Cross-validation by group lets the training clips count as held-out clips too.
        folds = groups.unique(return_inverse=True)[1] % _FOLDS
        masks = [folds == fold for fold in folds.unique()]
        distances = [cls(known[~mask])(known[mask]) for mask in masks if not mask.all()]
        held_out = torch.cat([*distances, novelty(validation)])
        limit = held_out.quantile(keep, interpolation="higher").clamp_min(1e-6)
        novelty.limit.fill_(limit if keep < 1 else math.inf)
        return novelty

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_tensors(path)
        novelty = cls(tensors["known"])
        novelty.load_state_dict(tensors)
        return novelty

    def forward(self, profiles: Tensor) -> Tensor:
        scaled = self.scaler(profiles) * self.weights
        nearest = (self.known.square().sum(1) - 2 * linear(scaled, self.known)).amin(1)
        return (nearest + scaled.square().sum(1)).clamp_min(0).sqrt() / self.limit
