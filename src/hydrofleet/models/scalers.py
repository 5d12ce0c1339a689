"""Standardises features with the training split's statistics."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from hydrofleet.config.clip import BANDS
from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.features.spectra import dct_matrix


class BandScaler(nn.Module):
    """Standardises each band, and then weights the channels (DART-MT, equation 22)."""

    def __init__(self, front_end: FrontEnd, settings: Architecture) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(front_end.channels, BANDS, 1))
        self.spread = nn.Buffer(torch.ones(front_end.channels, BANDS, 1))
        trifusion = front_end.kind == "trifusion"
        weights = torch.tensor(settings.channel_weights if trifusion else [1.0])
        self.weights = nn.Buffer(weights.view(-1, 1, 1) / weights.mean(), persistent=False)
        # Neighbouring cepstral coefficients have little in common, which wastes a convolution.
        # With all 128 kept, the DCT can be undone exactly.
        undo_dct, inverse = trifusion and settings.undo_dct, dct_matrix(BANDS).T.contiguous()
        self.inverse_dct = nn.Buffer(inverse, persistent=False) if undo_dct else None

    def fit(self, batches: Iterable[Tensor]) -> None:
        total = torch.zeros(2, *self.mean.shape, dtype=torch.float64)
        count = 0
        for maps in map(self._bands, batches):
            total += torch.stack([maps, maps.square()]).mean(-1, keepdim=True).sum(1).cpu()
            count += len(maps)
        mean, mean_square = total / count
        self.mean.copy_(mean)
        # A band that is constant in training must not be magnified when it varies at sea.
        self.spread.copy_((mean_square - mean.square()).clamp_min(1).sqrt())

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

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor([124.0, 116, 104]).view(3, 1, 1))
        self.spread = nn.Buffer(torch.tensor([58.0, 57, 57]).view(3, 1, 1))

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Do nothing, because the statistics are fixed."""

    def forward(self, maps: Tensor) -> Tensor:
        return (maps - self.mean) / self.spread


class ColumnScaler(nn.Module):
    """Standardises rows that are made of `parts`, so that each part weighs the same."""

    def __init__(self, parts: Sequence[int]) -> None:
        super().__init__()
        self.parts = list(parts)
        self.mean = nn.Buffer(torch.zeros(sum(parts)))
        self.spread = nn.Buffer(torch.ones(sum(parts)))

    def fit(self, rows: Tensor) -> None:
        spread, mean = torch.std_mean(rows, dim=0, correction=0)
        # A tenth of the part's mean spread keeps nearly constant columns from being magnified.
        parts = [(part + 0.1 * part.mean()) * len(part) ** 0.5 for part in spread.split(self.parts)]
        self.mean.copy_(mean)
        self.spread.copy_(torch.cat(parts).clamp_min(1e-6))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread
