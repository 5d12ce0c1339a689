"""The nodes of a broad learning head over a frozen backbone and the profile."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hydrofleet.config.settings import BroadSettings
from hydrofleet.features import profile
from hydrofleet.models.scalers import ColumnScaler

COMPONENTS = 64
_PROFILE_SHARES = {"broadband": 0.4, "tonal": 0.2, "modulation": 0.4}
_PROFILE_WEIGHT, _ENHANCEMENT_WEIGHT = 0.15, 0.6


class BroadNodes(nn.Module):
    """A clip's description (the backbone's `parts`, then its profile) to its hidden features.

    Feature nodes are the description, with each part at unit length. Enhancement nodes say how
    near the profile is to each landmark's. The hidden features are a linear map of both: the
    classes' scores, then the nodes' principal components. An image has no profile, so its
    landmarks are pictures.
    """

    landmarks: Tensor
    locality: Tensor
    picture_weight: Tensor

    def __init__(
        self, parts: Sequence[int], *, has_profile: bool, landmarks: int, classes: int
    ) -> None:
        super().__init__()
        self.has_profile = has_profile
        self.parts = [*parts, *(profile.PARTS.values() if has_profile else ())]
        self.pictures = len(parts)
        self.scaler = ColumnScaler(self.parts)
        self.register_buffer(
            "landmarks", torch.zeros(landmarks, profile.WIDTH if has_profile else sum(parts))
        )
        self.register_buffer("locality", torch.ones(()))
        self.register_buffer("picture_weight", torch.ones(()))
        self.projection = nn.Linear(sum(self.parts) + landmarks, classes + COMPONENTS)

    def place(self, descriptions: Tensor, settings: BroadSettings) -> Tensor:
        """Fit the nodes to `descriptions`. Returns the matrix that decorrelates the enhancement.

        Through it they give a Gaussian kernel exactly at the landmarks (Nyström's method).
        """
        self.scaler.fit(descriptions)
        self.locality.fill_(settings.locality)
        self.picture_weight.fill_(settings.picture_weight)
        chosen = torch.randperm(len(descriptions))[: len(self.landmarks)]
        used = self._unit_parts(descriptions[chosen])[1]
        self.landmarks.zero_()[: len(used)] = used
        values, vectors = torch.linalg.eigh(self._nearness(used)[:, : len(used)].double())
        kept = values > 1e-3
        whitening = (vectors[:, kept] * (_ENHANCEMENT_WEIGHT / values[kept]).sqrt()).float()
        return nn.functional.pad(whitening, (0, 0, 0, len(self.landmarks) - len(used)))

    def nodes(self, descriptions: Tensor) -> tuple[Tensor, Tensor]:
        picture, sound = self._unit_parts(descriptions)
        features = [picture * self.picture_weight.sqrt(), sound * _PROFILE_WEIGHT**0.5]
        return torch.cat(features[: 1 + self.has_profile], dim=1), self._nearness(sound)

    def forward(self, descriptions: Tensor) -> Tensor:
        return self.projection(torch.cat(self.nodes(descriptions), dim=1))

    def _unit_parts(self, descriptions: Tensor) -> tuple[Tensor, Tensor]:
        parts = [normalize(part) for part in self.scaler(descriptions).split(self.parts, dim=1)]
        picture = torch.cat(parts[: self.pictures], dim=1) / self.pictures**0.5
        if not self.has_profile:
            return picture, picture
        sound = zip(parts[self.pictures :], profile.PARTS, strict=True)
        return picture, torch.cat([part * _PROFILE_SHARES[name] ** 0.5 for part, name in sound], 1)

    def _nearness(self, sound: Tensor) -> Tensor:
        # Both have unit length, so this is exp(-locality x squared distance).
        return (2 * self.locality * (sound @ self.landmarks.T - 1)).exp()
