"""Augmentation of waveforms, which imitates another passage of the same ship."""

import torch
from torch import Generator, Tensor

from hydrofleet.config.clip import SAMPLES, SECONDS
from hydrofleet.features.spectra import standardise

_ECHOES = 3


def augment_waveforms(clips: Tensor, generator: Generator) -> Tensor:
    """Change each clip's speed and spectral slope, and add echoes and coloured noise."""
    device = clips.device
    seed = int(torch.randint(2**31, (), generator=generator))
    rng = Generator(device).manual_seed(seed)

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(len(clips), 1, device=device).uniform_(low, high, generator=rng)

    times = torch.arange(SAMPLES, device=device) * uniform(0.95, 1.05) + uniform(0, SAMPLES)
    times %= SAMPLES - 1
    before = times.long().clamp_max(SAMPLES - 2)
    resampled = clips.gather(1, before).lerp(clips.gather(1, before + 1), times - before)

    spectrum = torch.fft.rfft(resampled)
    hertz = torch.arange(spectrum.shape[1], device=device) / SECONDS
    multipath = torch.ones_like(spectrum)
    for _ in range(_ECHOES):
        multipath += uniform(-0.5, 0.5) * torch.exp(-2j * torch.pi * hertz * uniform(0.0003, 0.03))
    slope = (hertz.clamp_min(5) / 1_000) ** (uniform(-1.5, 1.5) / 6)  # dB an octave
    received = standardise(torch.fft.irfft(spectrum * multipath * slope))

    colour = hertz.clamp_min(20) ** -uniform(0.3, 1)
    noise = torch.fft.irfft(torch.empty_like(spectrum).normal_(generator=rng) * colour)
    return received + 10 ** (-uniform(10, 40) / 20) * standardise(noise)
