"""Random changes to waveforms that stand for another passage of the same ship."""

import torch
from torch import Generator, Tensor

from hydrofleet.config.clip import SAMPLES, SECONDS
from hydrofleet.features.spectra import standardise

_ECHOES = 3


def augment_waveforms(clips: Tensor, generator: Generator) -> Tensor:
    """Each clip at another speed, with echoes, a slope of gain, and coloured noise."""
    device = clips.device
    seed = int(torch.randint(2**31, (), generator=generator))
    local = Generator(device).manual_seed(seed)

    def between(low: float, high: float) -> Tensor:
        return torch.empty(len(clips), 1, device=device).uniform_(low, high, generator=local)

    times = torch.arange(SAMPLES, device=device) * between(0.95, 1.05) + between(0, SAMPLES)
    times %= SAMPLES - 1
    before = times.long().clamp_max(SAMPLES - 2)
    resampled = clips.gather(1, before).lerp(clips.gather(1, before + 1), times - before)

    spectrum = torch.fft.rfft(resampled)
    hertz = torch.arange(spectrum.shape[1], device=device) / SECONDS
    paths = torch.ones_like(spectrum)
    for _ in range(_ECHOES):
        paths += between(-0.5, 0.5) * torch.exp(-2j * torch.pi * hertz * between(0.0003, 0.03))
    slope = (hertz.clamp_min(5) / 1_000) ** (between(-1.5, 1.5) / 6)  # dB an octave
    heard = standardise(torch.fft.irfft(spectrum * paths * slope))

    colour = hertz.clamp_min(20) ** -between(0.3, 1)
    noise = torch.fft.irfft(torch.empty_like(spectrum).normal_(generator=local) * colour)
    return heard + 10 ** (-between(10, 40) / 20) * standardise(noise)
