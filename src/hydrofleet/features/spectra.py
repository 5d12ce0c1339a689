"""Mel spectra and decibels, batched."""

import librosa
import torch
from torch import Tensor, nn

_RUNS = 4


class Filterbank(nn.Module):
    """Spectra (..., bins) to (..., bands), by `filters` (bands, bins)."""

    filters: Tensor

    def __init__(self, filters: Tensor) -> None:
        super().__init__()
        self.register_buffer("filters", filters, persistent=False)
        # A run of neighbouring bands touches few bins, so most of the dense product is zeros.
        touched = [run.any(0).nonzero() for run in filters.chunk(_RUNS)]
        self.spans = [slice(int(bins.min()), int(bins.max()) + 1) for bins in touched]

    def forward(self, spectra: Tensor) -> Tensor:
        rows = spectra.flatten(0, -2)
        runs = zip(self.filters.chunk(_RUNS), self.spans, strict=True)
        bands = torch.cat([rows[:, span] @ run[:, span].T for run, span in runs], dim=-1)
        return bands.unflatten(0, spectra.shape[:-1])


class MelSpectrum(nn.Module):
    """Power in Slaney's mel bands: (batch, padded samples) to (batch, bands, frames)."""

    window: Tensor

    def __init__(self, window: Tensor, *, rate: float, hop: int, bands: int) -> None:
        super().__init__()
        self.hop = hop
        self.register_buffer("window", window, persistent=False)
        filters = librosa.filters.mel(sr=rate, n_fft=len(window), n_mels=bands)
        self.bands = Filterbank(torch.from_numpy(filters))

    def forward(self, padded: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(padded.unfold(-1, len(self.window), self.hop) * self.window)
        return self.bands(power_of(spectrum)).transpose(1, 2)


def power_of(spectrum: Tensor) -> Tensor:
    real, imaginary = spectrum.real, spectrum.imag
    return (real * real).addcmul_(imaginary, imaginary)


def standardise(signal: Tensor) -> Tensor:
    """Each row with zero mean and unit variance."""
    centred = signal - signal.mean(-1, keepdim=True)
    # What float32 leaves of a large DC offset would still be a ramp in a running sum.
    centred -= centred.mean(-1, keepdim=True)
    deviation = centred.square().mean(-1, keepdim=True).sqrt()
    return centred / deviation.clamp_min(1e-9)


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
