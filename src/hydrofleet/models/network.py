"""One USV's network, which takes features to hidden features and class logits."""

import math

import torch
from torch import Tensor, nn

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.features import Features
from hydrofleet.features.spectra import split_on_cpu
from hydrofleet.models.backbone import channels_last, make_backbone
from hydrofleet.models.broad_nodes import BroadNodes
from hydrofleet.models.scalers import BandScaler, PixelScaler

_POOLED_STAGES = 3
_CPU_BATCH = 8  # more clips would not fit in a CPU's cache


class Network(nn.Module):
    def __init__(self, front_end: FrontEnd, settings: Architecture, classes: int) -> None:
        super().__init__()
        self.modality = front_end.modality
        self.scaler = BandScaler(front_end, settings) if self.modality is AUDIO else PixelScaler()
        self.backbone = make_backbone(settings, front_end)
        self.broad: BroadNodes | None = None
        self.width = self.backbone.width
        if settings.head == "broad":
            self.requires_grad_(False).eval()
            blank = torch.zeros(1, front_end.channels, *front_end.size)
            parts = [stage.shape[1] for stage in self._pooled_stages(blank)]
            self.broad = BroadNodes(
                parts,
                has_profile=self.modality.has_profile,
                landmarks=settings.landmarks,
                classes=classes,
            )
            self.width = self.broad.projection.out_features
        self.head = nn.Linear(self.width, classes)
        self.settings = settings

    def extra_repr(self) -> str:
        return repr(self.settings)

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        return self.classify(self.scaler(features.maps), features.profile)

    def classify(self, maps: Tensor, profile: Tensor) -> tuple[Tensor, Tensor]:
        """As `forward`, but for maps that are already scaled, and perhaps augmented."""
        if self.broad is None:
            hidden = self.backbone(channels_last(maps))
        else:
            hidden = self.hidden_features(self.embed(maps, profile))
        return hidden.float(), self.head(hidden).float()

    def embed(self, maps: Tensor, profile: Tensor) -> Tensor:
        """The frozen backbone's pooled stages and the profile, which a broad head reads."""
        parts = split_on_cpu(maps, _CPU_BATCH)
        pooled = torch.cat([torch.cat(self._pooled_stages(part), dim=1) for part in parts])
        return torch.cat([pooled, profile], dim=1) if self.modality.has_profile else pooled

    def hidden_features(self, embeddings: Tensor) -> Tensor:
        assert self.broad is not None
        return self.broad(embeddings)

    def _pooled_stages(self, maps: Tensor) -> list[Tensor]:
        stages = self.backbone.stages(channels_last(maps))[-_POOLED_STAGES:]
        rows = self.modality.pooled_rows
        return [_adaptive_pool(stage.mean(-1), rows).flatten(1) for stage in stages]


def _adaptive_pool(columns: Tensor, rows: int) -> Tensor:
    """Adaptive average pooling, which ONNX has only where `rows` divides the height."""
    height = int(columns.shape[-1])
    spans = ((row * height // rows, math.ceil((row + 1) * height / rows)) for row in range(rows))
    return torch.stack([columns[..., low:high].mean(-1) for low, high in spans], dim=-1)
