"""Random signals and draws, from which the simulator builds its sounds."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

RATE = 24_000
Signal = NDArray[np.floating[Any]]
_PERIOD = 1 << 16


def log_uniform(bounds: tuple[float, float], rng: Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(bounds))))


def shaped_noise(density: Signal, samples: int, rng: Generator) -> Signal:
    """Gaussian noise with this power per hertz at each bin of its real FFT."""
    white = rng.standard_normal(2 * len(density), np.float32).view(np.complex64)
    amplitudes = np.sqrt(density * RATE * samples / 4).astype(np.float32)
    noise: Signal = fft.irfft(white * amplitudes, samples)
    return noise


def drift(samples: int, seconds: float, rng: Generator) -> Signal:
    """A slow random signal of about unit size that changes every `seconds`."""
    step = seconds * RATE
    knots = rng.standard_normal(int(samples / step) + 2)
    return np.interp(np.arange(samples), np.arange(len(knots)) * step, knots)


def wandering_time(samples: int, wander: float, rng: Generator) -> Signal:
    """The time of each sample, by a clock whose rate varies by the fraction `wander`."""
    return np.cumsum(1 + wander * drift(samples, 3, rng)) / RATE


def harmonics(cycles: Signal, amplitudes: Signal, rng: Generator) -> Signal:
    """Sum harmonics 1, 2, ... at random phases. A wavetable makes many as cheap as one."""
    phases = np.exp(2j * np.pi * rng.random(len(amplitudes)))
    table = fft.irfft(np.append(0, amplitudes * phases) * _PERIOD / 2, _PERIOD).astype(np.float32)
    wave: Signal = table[(cycles * _PERIOD).astype(np.int64) & (_PERIOD - 1)]
    return wave
