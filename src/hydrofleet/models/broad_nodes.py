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
    """Takes embeddings (the backbone's `parts`, then the profile) to hidden features.

    The feature nodes are the embedding's parts, each at unit length. An enhancement node is a
    Gaussian kernel between the clip's profile and a landmark's, or between backbone features for
    images. The hidden features are a linear map of all nodes: class scores, then principal
    components. `picture_weight` is the weight of the backbone's parts, named after its setting.
    """

    def __init__(
        self, parts: Sequence[int], *, has_profile: bool, landmarks: int, classes: int
    ) -> None:
        super().__init__()
        self.has_profile = has_profile
        self.parts = [*parts, *(profile.PARTS.values() if has_profile else ())]
        self.stages = len(parts)
        self.scaler = ColumnScaler(self.parts)
        point_size = profile.WIDTH if has_profile else sum(parts)
        self.landmarks = nn.Buffer(torch.zeros(landmarks, point_size))
        self.locality = nn.Buffer(torch.ones(()))
        self.picture_weight = nn.Buffer(torch.ones(()))
        self.projection = nn.Linear(sum(self.parts) + landmarks, classes + COMPONENTS)

    def place(self, embeddings: Tensor, settings: BroadSettings) -> Tensor:
        """Fit the scaler and draw landmarks. Return the matrix that whitens the enhancement nodes.

        The whitened nodes reproduce the kernel exactly at the landmarks (Nyström's method).
        """
        self.scaler.fit(embeddings)
        self.locality.fill_(settings.locality)
        self.picture_weight.fill_(settings.picture_weight)
        chosen = torch.randperm(len(embeddings))[: len(self.landmarks)]
        points = self._unit_parts(embeddings[chosen])[1]
        self.landmarks.zero_()[: len(points)] = points
        values, vectors = torch.linalg.eigh(self._kernel(points)[:, : len(points)].double())
        stable = values > 1e-3
        whitening = (vectors[:, stable] * (_ENHANCEMENT_WEIGHT / values[stable]).sqrt()).float()
        return nn.functional.pad(whitening, (0, 0, 0, len(self.landmarks) - len(points)))

    def nodes(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        pooled, points = self._unit_parts(embeddings)
        features = pooled * self.picture_weight.sqrt()
        if self.has_profile:
            features = torch.cat([features, points * _PROFILE_WEIGHT**0.5], dim=1)
        return features, self._kernel(points)

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.projection(torch.cat(self.nodes(embeddings), dim=1))

    def _unit_parts(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The backbone's features, and the kernel's input. Both have unit length."""
        parts = [normalize(part) for part in self.scaler(embeddings).split(self.parts, dim=1)]
        pooled = torch.cat(parts[: self.stages], dim=1) / self.stages**0.5
        if not self.has_profile:
            return pooled, pooled
        named = zip(profile.PARTS, parts[self.stages :], strict=True)
        return pooled, torch.cat([part * _PROFILE_SHARES[name] ** 0.5 for name, part in named], 1)

    def _kernel(self, points: Tensor) -> Tensor:
        # Points and landmarks have unit length, so this is exp(-locality x squared distance).
        return (2 * self.locality * (points @ self.landmarks.T - 1)).exp()
