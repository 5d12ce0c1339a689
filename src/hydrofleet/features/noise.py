"""Noise added to clips at a given signal-to-noise ratio (DART-MT, sections 4.6.3 and 4.6.8)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from hydrofleet.config.clip import RATE, SAMPLES, SECONDS
from hydrofleet.features.spectra import standardise

_LOWEST_PINK_HZ = 10
_IMPULSES_PER_SECOND = 10


def white(generator: Generator) -> Tensor:
    return torch.randn(SAMPLES, generator=generator)


def pink(generator: Generator) -> Tensor:
    spectrum = torch.fft.rfft(white(generator))
    hertz = torch.arange(len(spectrum)) / SECONDS
    return torch.fft.irfft(spectrum * (hertz >= _LOWEST_PINK_HZ) / hertz.clamp_min(1).sqrt())


def impulsive(generator: Generator) -> Tensor:
    """Bernoulli-Gaussian clicks."""
    noise = white(generator)
    return noise.where(torch.rand(SAMPLES, generator=generator) < _IMPULSES_PER_SECOND / RATE, 0)


SYNTHETIC = {"white": white, "pink": pink, "impulsive": impulsive}


@dataclass(frozen=True)
class AddedNoise:
    name: str  # identifies the source and the seed
    source: Callable[[Generator], Tensor]
    snr: float  # in dB, over the whole band

    def __call__(self, clips: Tensor, generator: Generator) -> Tensor:
        noise = torch.stack([self.source(generator) for _ in clips])
        return standardise(clips) + 10 ** (-self.snr / 20) * standardise(noise)
