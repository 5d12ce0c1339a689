"""One USV's network: feature maps in, hidden features and class logits out."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hydrofleet.features.spectra import dct_matrix
from hydrofleet.models.dart import Dart
from hydrofleet.settings import BANDS, Architecture


class BandScaler(nn.Module):
    """Gives every band the training set's zero mean and unit spread, then weights the channels."""

    mean: Tensor
    spread: Tensor
    weights: Tensor
    inverse_dct: Tensor | None

    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3, BANDS, 1))
        self.register_buffer("spread", torch.ones(3, BANDS, 1))
        weights = torch.tensor(settings.channel_weights).view(3, 1, 1)  # equation 22
        self.register_buffer("weights", weights / weights.mean(), persistent=False)
        # Neighbouring cepstral coefficients have little in common, which wastes a convolution.
        # With all 128 kept, the DCT can be undone exactly.
        inverse = dct_matrix(BANDS).T.contiguous() if settings.undo_dct else None
        self.register_buffer("inverse_dct", inverse, persistent=False)

    def fit(self, batches: Iterable[Tensor]) -> None:
        total = torch.zeros(2, 3, BANDS, 1, dtype=torch.float64)
        count = 0
        for maps in map(self._bands, batches):
            total += torch.stack([maps, maps.square()]).mean(-1, keepdim=True).sum(1).cpu()
            count += len(maps)
        mean, square = total / count
        self.mean.copy_(mean)
        # A band that never moves in training must not be magnified when it does at sea.
        self.spread.copy_((square - mean.square()).clamp_min(1).sqrt())

    def forward(self, maps: Tensor) -> Tensor:
        return self._bands(maps).sub_(self.mean).mul_(self.weights / self.spread)

    def _bands(self, maps: Tensor) -> Tensor:
        maps = maps.to(torch.float32, copy=True)
        if self.inverse_dct is not None:
            with torch.autocast(maps.device.type, enabled=False):
                maps[:, 1] = self.inverse_dct @ maps[:, 1]
        return maps


class Network(nn.Module):
    def __init__(self, settings: Architecture, classes: int) -> None:
        super().__init__()
        self.scaler = BandScaler(settings)
        self.backbone = Dart(settings)
        self.head = nn.Linear(self.backbone.width, classes)
        for module in self.backbone.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(
                    memory_format=torch.channels_last
                )

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """TriFusion maps (batch, 3, 128, 216) to hidden features and logits."""
        return self.classify(self.scaler(maps))

    def classify(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The same from maps that are already scaled, and perhaps augmented."""
        hidden = self.backbone(images.contiguous(memory_format=torch.channels_last))
        return hidden.float(), self.head(hidden).float()
