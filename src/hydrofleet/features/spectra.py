"""Mel spectra and decibels, batched."""

from collections.abc import Sequence

import librosa
import torch
from torch import Tensor, nn
from torch.onnx import is_in_onnx_export

from hydrofleet.features.fourier import rfft

_SAMPLES_AT_ONCE = 2_048  # of a frame, times clips


class Filterbank(nn.Module):
    """Spectra (..., bins) to (..., bands), by `filters` (bands, bins)."""

    def __init__(self, filters: Tensor, *, runs: int = 4) -> None:
        super().__init__()
        # A run of neighbouring bands touches few bins, so most of the dense product is zeros.
        self.runs = nn.ModuleList(map(_Run, filters.chunk(runs)))

    def forward(self, spectra: Tensor) -> Tensor:
        return torch.cat([run(spectra) for run in self.runs], dim=-1)


class _Run(nn.Module):
    filters: Tensor

    def __init__(self, filters: Tensor) -> None:
        super().__init__()
        touched = filters.any(0).nonzero()
        self.span = slice(int(touched.min()), int(touched.max()) + 1)
        self.register_buffer("filters", filters[:, self.span].clone(), persistent=False)

    def forward(self, spectra: Tensor) -> Tensor:
        return nn.functional.linear(spectra[..., self.span], self.filters)


class MelSpectrum(nn.Module):
    """Power in Slaney's mel bands: (batch, padded samples) to (batch, bands, frames)."""

    window: Tensor

    def __init__(self, window: Tensor, *, rate: float, hop: int, bands: int) -> None:
        super().__init__()
        self.hop, self.size = hop, len(window)
        self.register_buffer("window", window, persistent=False)
        filters = librosa.filters.mel(sr=rate, n_fft=len(window), n_mels=bands)
        self.bands = Filterbank(torch.from_numpy(filters))

    def forward(self, padded: Tensor) -> Tensor:
        # A clip's frames just stay in a CPU's cache.
        parts = split_on_cpu(frames_of(padded, self.size, self.hop), _SAMPLES_AT_ONCE // self.size)
        powers = (rfft(frames * self.window, self.size).power() for frames in parts)
        return torch.cat([self.bands(power) for power in powers]).transpose(1, 2)


def split_on_cpu(batch: Tensor, size: int) -> Sequence[Tensor]:
    """Parts that stay in the cache. A GPU, and a graph for ONNX, take the whole."""
    return batch.split(size) if batch.is_cpu and not is_in_onnx_export() else [batch]


def frames_of(signal: Tensor, size: int, hop: int) -> Tensor:
    """(batch, samples) to (batch, frames, size), where `hop` divides `size`."""
    if not is_in_onnx_export():
        return signal.unfold(-1, size, hop)
    hops, spanned = int(signal.shape[1]) // hop, size // hop
    steps = signal[:, : hops * hop].reshape(-1, hops, hop)
    return torch.cat([steps[:, at : at + hops - spanned + 1] for at in range(spanned)], dim=2)


def standardise(signal: Tensor) -> Tensor:
    """Each row with zero mean and unit variance."""
    centred = signal - signal.mean(-1, keepdim=True)
    # What float32 leaves of a large DC offset would still be a ramp in a running sum.
    centred -= centred.mean(-1, keepdim=True)
    deviation = (centred * centred).mean(-1, keepdim=True).sqrt()
    return centred * deviation.clamp_min(1e-9).reciprocal()


def decibels(power: Tensor, *, depth: float, below_peak: bool) -> Tensor:
    """Each (bands, frames) map in dB, floored at `depth` under its own peak."""
    level = 10 * power.clamp_min(1e-10).log10()
    peak = level.amax((-2, -1), keepdim=True)
    level = torch.maximum(level, peak - depth)
    return level - peak if below_peak else level


def dct_matrix(size: int) -> Tensor:
    """The orthonormal DCT-II, whose transpose is its inverse."""
    index = torch.arange(size, dtype=torch.float64)
    basis = torch.cos(torch.pi * index[:, None] * (index + 0.5) / size)
    return (basis / basis.norm(dim=1, keepdim=True)).float()
