"""The profile: 240 numbers for a clip's broadband spectrum, tonals and modulation.

A spectrogram with 23 ms frames is too coarse for machinery lines and for the propeller's beat,
which tell ships apart. One five-second FFT resolves both.
"""

import math

import torch
from torch import Tensor, nn

from hydrofleet.config.clip import SAMPLES, SECONDS
from hydrofleet.features.fourier import Complex, ifft, rfft
from hydrofleet.features.spectra import Filterbank

_FADE = 2_205  # samples at each end, which keeps strong bands from leaking into weak ones
_BANDS = 96
_MODULATION_BANDS = 12
_STRIPS, _STRIP_BINS, _FIRST_BIN = 12, 4_096, 150 * SECONDS
_WHITENED_BINS = 128
_CARRIERS = (0, 1), (1, 4), (4, 12), (0, 6)  # ranges of strips; a strip is 819 Hz wide
# Relative to a bin's mean power. It hides the quantisation of stored clips in empty bands.
_FLOOR = 1e-6

PARTS = {"broadband": _BANDS, "tonal": _BANDS, "modulation": len(_CARRIERS) * _MODULATION_BANDS}
WIDTH = sum(PARTS.values())


class Profile(nn.Module):
    """Takes standardised clips (batch, 110250) to (batch, 240) in dB: the `PARTS`, in order."""

    def __init__(self) -> None:
        super().__init__()
        rise, fall = torch.hann_window(2 * _FADE).chunk(2)
        taper = torch.cat([rise, torch.ones(SAMPLES - 2 * _FADE), fall])
        self.taper = nn.Buffer(taper / SAMPLES**0.5, persistent=False)
        window = torch.hann_window(_STRIP_BINS).sqrt() / _STRIP_BINS**0.5
        self.envelope_window = nn.Buffer(window, persistent=False)
        self.bands = Filterbank(_log_bands(5, 11_000, _BANDS, bins=SAMPLES // 2 + 1), chunks=12)
        filters = _log_bands(0.8, 90, _MODULATION_BANDS, bins=_STRIP_BINS // 2 + 1)
        self.beats = Filterbank(filters, chunks=1)

    def forward(self, clips: Tensor) -> Tensor:
        spectrum = rfft(clips * self.taper, SAMPLES)
        power = spectrum.power() + _FLOOR
        # A mean of logarithms ignores narrow lines, and a logarithm of the mean does not.
        broadband = self.bands(power.log10())
        tonal = self.bands(power).log10() - broadband
        return 10 * torch.cat([broadband, tonal, self._modulation(spectrum, power)], dim=1)

    def _modulation(self, spectrum: Complex, power: Tensor) -> Tensor:
        """DEMON: the spectrum of the noise's envelope, from 0.8 to 90 Hz, on each carrier."""
        span = slice(_FIRST_BIN, _FIRST_BIN + _STRIPS * _STRIP_BINS)
        shape = -1, _STRIPS * _STRIP_BINS // _WHITENED_BINS, _WHITENED_BINS
        gain = (_STRIP_BINS * power[:, span].reshape(shape).mean(-1, keepdim=True)).rsqrt()
        whitened = (part[:, span].reshape(shape) * gain for part in spectrum)
        strips = ifft(Complex(*(part.reshape(-1, _STRIPS, _STRIP_BINS) for part in whitened)))
        magnitudes = strips.power().sqrt()
        envelopes = torch.stack([magnitudes[:, low:high].mean(1) for low, high in _CARRIERS], dim=1)
        fluctuations = (envelopes - envelopes.mean(-1, keepdim=True)) * self.envelope_window
        return (self.beats(rfft(fluctuations, _STRIP_BINS).power()) + 1e-3).log10().flatten(1)


def band_levels(clips: Tensor, profiles: Tensor) -> Tensor:
    """Each clip's level in eight wide bands, in dB of full scale, with its gain restored."""
    centred = clips - clips.mean(1, keepdim=True)
    loudness = 10 * (centred * centred).mean(1, keepdim=True).clamp_min(1e-20).log10()
    return profiles[:, :_BANDS].reshape(-1, 8, _BANDS // 8).mean(2) + loudness


def _log_bands(low: float, high: float, count: int, *, bins: int) -> Tensor:
    """Triangular filters that each sum to 1, log-spaced from `low` to `high` Hz."""
    centres = torch.logspace(math.log10(low), math.log10(high), count)[:, None] * SECONDS
    half_width = (centres * math.log(high / low) / (count - 1)).clamp_min(1)
    weights = (1 - (torch.arange(bins) - centres).abs() / half_width).clamp_min(0)
    return weights / weights.sum(1, keepdim=True)
