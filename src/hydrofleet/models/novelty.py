"""How unlike the labelled training clips a clip is, which decides when a model says `unknown`.

It reads the profile and not the network, whose features learn to ignore all that does not tell
its own classes apart.
"""

import math
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from hydrofleet.features import profile
from hydrofleet.models.scalers import ColumnScaler


class Novelty(nn.Module):
    """Profiles to their distance from the nearest known one, as a multiple of the limit."""

    known: Tensor
    limit: Tensor

    def __init__(self, clips: int) -> None:
        super().__init__()
        self.scaler = ColumnScaler(list(profile.PARTS.values()))
        self.register_buffer("known", torch.zeros(clips, profile.WIDTH))
        self.register_buffer("limit", torch.tensor(math.inf))

    @classmethod
    def fit(cls, known: Tensor, groups: Tensor, validation: Tensor, *, keep: float) -> Self:
        """Set the limit so that the share `keep` of unheard groups' clips stay within it."""
        novelty = cls(len(known))
        novelty.scaler.fit(known)
        novelty.known.copy_(novelty.scaler(known))
        # Away from its own group, a training clip is as unheard as a validation clip.
        apart = novelty._distances(known).masked_fill_(groups[:, None] == groups, math.inf)
        nearest = torch.cat([apart.amin(1), novelty._distances(validation).amin(1)])
        if keep < 1:
            limit = nearest[nearest.isfinite()].quantile(keep, interpolation="higher")
            novelty.limit.copy_(limit.clamp_min(1e-6))
        return novelty

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors = load_file(path)
        novelty = cls(len(tensors["known"]))
        novelty.load_state_dict(tensors)
        return novelty

    def forward(self, profiles: Tensor) -> Tensor:
        return self._distances(profiles).amin(1) / self.limit

    def _distances(self, profiles: Tensor) -> Tensor:
        return torch.cdist(self.scaler(profiles), self.known)
