"""What a USV adds to a sound: its self-noise, its hydrophone and its recorder."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from hydrofleet.simulation.sea import Sea
from hydrofleet.simulation.signals import RATE, Signal, harmonics, wandering_time

_FULL_SCALE_DB = 155


@dataclass(frozen=True)
class Usv:
    name: str
    hydrophone_depth_m: float
    gain_db: float
    tilt_db: float  # per octave, pivoting at 1 kHz
    high_pass_hz: float
    thruster_hz: float


def draw_usv(name: str, rng: Generator) -> Usv:
    return Usv(
        name=name,
        hydrophone_depth_m=rng.uniform(10, 30),
        gain_db=rng.uniform(-6, 6),
        tilt_db=rng.uniform(-0.7, 0.7),
        high_pass_hz=rng.uniform(8, 20),
        thruster_hz=rng.uniform(40, 120),
    )


def record(usv: Usv, pressure: Signal, sea: Sea, rng: Generator) -> NDArray[np.int16]:
    """Add the USV's self-noise to `pressure` in µPa, and return the recorder's 16-bit samples."""
    samples = len(pressure)
    noisy = pressure + _hull_slaps(samples, sea, rng)
    if rng.random() < 0.5:  # holding station under power
        cycles = usv.thruster_hz * rng.uniform(0.7, 1.3) * wandering_time(samples, 0.01, rng)
        noisy += harmonics(cycles, 10 ** (rng.normal(rng.uniform(70, 88), 4, 6) / 20), rng)
    hertz = np.maximum(fft.rfftfreq(samples, 1 / RATE), 1e-3).astype(np.float32)
    response = (hertz / 1000) ** (usv.tilt_db / 6.02) / np.hypot(1, (usv.high_pass_hz / hertz) ** 2)
    gain = 10 ** ((usv.gain_db - _FULL_SCALE_DB) / 20)
    volts = fft.irfft(fft.rfft(noisy) * response, samples) * gain
    counts = 32_768 * volts + 0.5 * rng.standard_normal(samples, np.float32)
    stored: NDArray[np.int16] = np.rint(counts).clip(-32_768, 32_767).astype(np.int16)
    return stored


def _hull_slaps(samples: int, sea: Sea, rng: Generator) -> Signal:
    slaps = np.zeros(samples, np.float32)
    decay = np.exp(-np.arange(RATE // 10) / (0.015 * RATE))
    for _ in range(rng.poisson(0.03 * sea.wind_ms * samples / RATE)):
        start = rng.integers(samples - len(decay))
        thud = np.convolve(rng.standard_normal(len(decay)), np.hanning(24) / 3, "same")
        slaps[start : start + len(decay)] += 10 ** (rng.uniform(95, 110) / 20) * decay * thud
    return slaps
