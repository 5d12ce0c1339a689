"""Mel spectra and decibels, batched."""

import librosa.filters
import torch
from torch import Tensor, nn

_BANDS_PER_PRODUCT = 32


class MelSpectrum(nn.Module):
    """Power in Slaney's mel bands: (batch, padded samples) to (batch, bands, frames)."""

    window: Tensor
    filters: Tensor

    def __init__(self, window: Tensor, *, rate: float, hop: int, bands: int) -> None:
        super().__init__()
        self.hop = hop
        filters = torch.from_numpy(librosa.filters.mel(sr=rate, n_fft=len(window), n_mels=bands))
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", filters, persistent=False)
        # A run of neighbouring bands touches few bins, so most of the dense product is zeros.
        touched = [run.any(0).nonzero() for run in filters.split(_BANDS_PER_PRODUCT)]
        self.spans = [slice(int(bins.min()), int(bins.max()) + 1) for bins in touched]

    def forward(self, padded: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(padded.unfold(-1, len(self.window), self.hop) * self.window)
        real, imaginary = spectrum.real, spectrum.imag
        power = (real * real).addcmul_(imaginary, imaginary)
        rows = power.flatten(0, 1)
        runs = zip(self.filters.split(_BANDS_PER_PRODUCT), self.spans, strict=True)
        mel = torch.cat([rows[:, span] @ run[:, span].T for run, span in runs], dim=-1)
        return mel.unflatten(0, power.shape[:2]).transpose(1, 2)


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
