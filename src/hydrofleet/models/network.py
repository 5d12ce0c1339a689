"""One USV's network: features in, hidden features and class logits out."""

import torch
from torch import Tensor, nn

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.features import Features
from hydrofleet.features.spectra import split_on_cpu
from hydrofleet.models.backbone import channels_last, make_backbone
from hydrofleet.models.broad_nodes import BroadNodes
from hydrofleet.models.scalers import BandScaler, PixelScaler

_STAGES = 3
_CPU_BATCH = 8  # more would not stay in the cache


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

    def classify(self, images: Tensor, profile: Tensor) -> tuple[Tensor, Tensor]:
        """The same from maps that are already scaled, and perhaps augmented."""
        if self.broad is None:
            hidden = self.backbone(channels_last(images))
        else:
            hidden = self.hidden_features(self.embed(images, profile))
        return hidden.float(), self.head(hidden).float()

    def embed(self, images: Tensor, profile: Tensor) -> Tensor:
        """What a broad head reads, none of which it changes."""
        parts = split_on_cpu(images, _CPU_BATCH)
        picture = torch.cat([torch.cat(self._pooled_stages(part), dim=1) for part in parts])
        return torch.cat([picture, profile], dim=1) if self.modality.has_profile else picture

    def hidden_features(self, descriptions: Tensor) -> Tensor:
        """Descriptions to hidden features."""
        assert self.broad is not None
        return self.broad(descriptions)

    def _pooled_stages(self, images: Tensor) -> list[Tensor]:
        stages = self.backbone.stages(channels_last(images))[-_STAGES:]
        rows = self.modality.pooled_rows
        return [_pooled(maps.mean(-1), rows).flatten(1) for maps in stages]


def _pooled(columns: Tensor, rows: int) -> Tensor:
    """Adaptive average pooling, which ONNX has only where `rows` divides the height."""
    height = int(columns.shape[-1])
    spans = ((row * height // rows, -(-(row + 1) * height // rows)) for row in range(rows))
    return torch.stack([columns[..., low:high].mean(-1) for low, high in spans], dim=-1)
