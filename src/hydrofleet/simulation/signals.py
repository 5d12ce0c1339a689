"""The simulator's building blocks."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

RATE = 24_000
Signal = NDArray[np.floating[Any]]
_TABLE = 1 << 16


def shaped_noise(density: Signal, samples: int, rng: Generator) -> Signal:
    """Gaussian noise with this power per hertz at each bin of its real FFT."""
    white = rng.standard_normal(2 * len(density), np.float32).view(np.complex64)
    noise: Signal = fft.irfft(
        white * np.sqrt(density * RATE * samples / 4).astype(np.float32), samples
    )
    return noise


def drift(samples: int, seconds: float, rng: Generator) -> Signal:
    """A slow random signal of about unit size that changes every `seconds`."""
    step = seconds * RATE
    knots = rng.standard_normal(int(samples / step) + 2)
    return np.interp(np.arange(samples), np.arange(len(knots)) * step, knots)


def wandering_time(samples: int, wander: float, rng: Generator) -> Signal:
    """Seconds by a clock whose rate wanders by the fraction `wander`."""
    return np.cumsum(1 + wander * drift(samples, 3, rng)) / RATE


def harmonics(turns: Signal, amplitudes: Signal, rng: Generator) -> Signal:
    """Harmonics 1, 2, ... at random phases, looked up in one period so that many cost as one."""
    phases = np.exp(2j * np.pi * rng.random(len(amplitudes)))
    period = fft.irfft(np.append(0, amplitudes * phases) * _TABLE / 2, _TABLE).astype(np.float32)
    wave: Signal = period[(turns * _TABLE).astype(np.int64) & (_TABLE - 1)]
    return wave
