"""Batched building blocks of the front end: filter banks, frames, decibels and the DCT."""

from collections.abc import Sequence

import librosa
import torch
from torch import Tensor, nn
from torch.onnx import is_in_onnx_export

from hydrofleet.features.fourier import rfft

_SAMPLES_AT_ONCE = 2_048  # frame length times clips, so that the frames fit in a CPU's cache


class Filterbank(nn.Module):
    """Applies `filters` (bands, bins) to spectra (..., bins), giving (..., bands)."""

    def __init__(self, filters: Tensor, *, chunks: int = 4) -> None:
        super().__init__()
        # Neighbouring bands cover few bins, so a product for each chunk skips most of the zeros.
        self.chunks = nn.ModuleList(map(_FilterChunk, filters.chunk(chunks)))

    def forward(self, spectra: Tensor) -> Tensor:
        return torch.cat([chunk(spectra) for chunk in self.chunks], dim=-1)


class _FilterChunk(nn.Module):
    def __init__(self, filters: Tensor) -> None:
        super().__init__()
        used_bins = filters.any(0).nonzero()
        self.span = slice(int(used_bins.min()), int(used_bins.max()) + 1)
        self.filters = nn.Buffer(filters[:, self.span].clone(), persistent=False)

    def forward(self, spectra: Tensor) -> Tensor:
        return nn.functional.linear(spectra[..., self.span], self.filters)


class MelSpectrum(nn.Module):
    """Power in Slaney's mel bands, (batch, bands, frames) (DART-MT, equations 13 and 14)."""

    def __init__(self, window: Tensor, *, rate: float, hop: int, bands: int) -> None:
        super().__init__()
        self.hop, self.size = hop, len(window)
        self.window = nn.Buffer(window, persistent=False)
        filters = librosa.filters.mel(sr=rate, n_fft=len(window), n_mels=bands)
        self.bands = Filterbank(torch.from_numpy(filters))

    def forward(self, padded: Tensor) -> Tensor:
        parts = split_on_cpu(frames_of(padded, self.size, self.hop), _SAMPLES_AT_ONCE // self.size)
        powers = (rfft(frames * self.window, self.size).power() for frames in parts)
        return torch.cat([self.bands(power) for power in powers]).transpose(1, 2)


def split_on_cpu(batch: Tensor, size: int) -> Sequence[Tensor]:
    """Split a batch into parts that fit in a CPU's cache. A GPU or an ONNX graph gets it whole."""
    return batch.split(size) if batch.is_cpu and not is_in_onnx_export() else [batch]


def frames_of(signal: Tensor, size: int, hop: int) -> Tensor:
    """Cut (batch, samples) into (batch, frames, size). `hop` must divide `size`."""
    if not is_in_onnx_export():
        return signal.unfold(-1, size, hop)
    hops, spanned = int(signal.shape[1]) // hop, size // hop
    blocks = signal[:, : hops * hop].reshape(-1, hops, hop)
    frames = hops - spanned + 1
    return torch.cat([blocks[:, start : start + frames] for start in range(spanned)], dim=2)


def standardise(signal: Tensor) -> Tensor:
    """Give each row zero mean and unit variance."""
    centred = signal - signal.mean(-1, keepdim=True)
    # In float32, one subtraction leaves enough of a large offset to put a ramp in a running sum.
    centred -= centred.mean(-1, keepdim=True)
    deviation = (centred * centred).mean(-1, keepdim=True).sqrt()
    return centred * deviation.clamp_min(1e-9).reciprocal()


def decibels(power: Tensor, *, depth: float, below_peak: bool) -> Tensor:
    """Convert maps to dB, floored at `depth` below each peak (DART-MT, equations 19 and 21)."""
    level = 10 * power.clamp_min(1e-10).log10()
    peak = level.amax((-2, -1), keepdim=True)
    level = torch.maximum(level, peak - depth)
    return level - peak if below_peak else level


def dct_matrix(size: int) -> Tensor:
    """The orthonormal DCT-II, whose transpose is its inverse."""
    index = torch.arange(size, dtype=torch.float64)
    basis = torch.cos(torch.pi * index[:, None] * (index + 0.5) / size)
    return (basis / basis.norm(dim=1, keepdim=True)).float()
