"""Standardising features with the training side's statistics."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from hydrofleet.config.clip import BANDS
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.features.spectra import dct_matrix


class BandScaler(nn.Module):
    """Gives every band the training set's zero mean and unit spread, then weights the channels."""

    mean: Tensor
    spread: Tensor
    weights: Tensor
    inverse_dct: Tensor | None

    def __init__(self, front_end: FrontEnd, settings: Architecture) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(front_end.channels, BANDS, 1))
        self.register_buffer("spread", torch.ones(front_end.channels, BANDS, 1))
        fused = front_end.kind == "trifusion"
        weights = torch.tensor(settings.channel_weights if fused else [1.0])  # equation 22
        self.register_buffer("weights", weights.view(-1, 1, 1) / weights.mean(), persistent=False)
        # Neighbouring cepstral coefficients have little in common, which wastes a convolution.
        # With all 128 kept, the DCT can be undone exactly.
        inverse = dct_matrix(BANDS).T.contiguous() if fused and settings.undo_dct else None
        self.register_buffer("inverse_dct", inverse, persistent=False)

    def fit(self, batches: Iterable[Tensor]) -> None:
        total = torch.zeros(2, *self.mean.shape, dtype=torch.float64)
        count = 0
        for maps in map(self._bands, batches):
            total += torch.stack([maps, maps.square()]).mean(-1, keepdim=True).sum(1).cpu()
            count += len(maps)
        mean, square = total / count
        self.mean.copy_(mean)
        # A band that never moves in training must not be magnified when it does at sea.
        self.spread.copy_((square - mean.square()).clamp_min(1).sqrt())

    def forward(self, maps: Tensor) -> Tensor:
        return (self._bands(maps) - self.mean).mul_(self.weights / self.spread)

    def _bands(self, maps: Tensor) -> Tensor:
        if self.inverse_dct is None:
            return maps.float()
        cqt, mfcc, fbank = maps.float().unbind(1)
        with torch.autocast(maps.device.type, enabled=False):
            return torch.stack([cqt, self.inverse_dct @ mfcc, fbank], dim=1)


class PixelScaler(nn.Module):
    """Standardises colours as ImageNet's networks expect, which suits random weights as well."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([124.0, 116, 104]).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor([58.0, 57, 57]).view(3, 1, 1))

    def fit(self, batches: Iterable[Tensor]) -> None:
        """There is nothing to learn."""

    def forward(self, maps: Tensor) -> Tensor:
        return (maps - self.mean) / self.spread


class ColumnScaler(nn.Module):
    """Standardises rows that are made of `parts`, so that each part weighs the same."""

    mean: Tensor
    spread: Tensor

    def __init__(self, parts: Sequence[int]) -> None:
        super().__init__()
        self.parts = list(parts)
        self.register_buffer("mean", torch.zeros(sum(parts)))
        self.register_buffer("spread", torch.ones(sum(parts)))

    def fit(self, rows: Tensor) -> None:
        spread, mean = torch.std_mean(rows, dim=0, correction=0)
        # A tenth of the part's usual spread keeps its stillest columns from being magnified.
        eased = [(own + 0.1 * own.mean()) * len(own) ** 0.5 for own in spread.split(self.parts)]
        self.mean.copy_(mean)
        self.spread.copy_(torch.cat(eased).clamp_min(1e-6))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread
