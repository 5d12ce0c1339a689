"""The sea between a vessel and a hydrophone, and the noise that it adds."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft

from hydrofleet.simulation.signals import (
    RATE,
    Signal,
    drift,
    harmonics,
    shaped_noise,
    wandering_time,
)

SOUND_SPEED = 1_500.0
_TAPS = 4_096
_BOTTOM_BOUNCES = 4
_LEAD_TAPS = 256  # before the direct path arrives


@dataclass(frozen=True)
class Sea:
    """The conditions that all USVs share during one passage."""

    depth_m: float
    wind_ms: float
    shipping: float  # distant traffic, from 0 to 1
    bottom_speed: float  # of sound in the sediment, relative to the water's
    rain: bool


def draw_sea(rng: Generator) -> Sea:
    return Sea(
        depth_m=rng.uniform(40, 200),
        wind_ms=rng.uniform(1, 12),
        shipping=rng.uniform(0.2, 1),
        bottom_speed=rng.uniform(1.02, 1.15),
        rain=rng.random() < 0.1,
    )


def propagate(
    source: Signal, ranges_m: Signal, sea: Sea, *, source_depth_m: float, hydrophone_depth_m: float
) -> Signal:
    """`source` as received at `ranges_m`, one range a second, less its first and last second."""
    seconds = len(ranges_m) - 1
    closing_ms = (ranges_m[0] - ranges_m[-1]) / seconds
    shifted = soxr.resample(source, RATE * (1 + closing_ms / SOUND_SPEED), RATE)  # Doppler
    shifted = np.pad(shifted, (RATE, 3 * RATE))
    size = fft.next_fast_len(2 * RATE + _TAPS, real=True)
    fade = np.hanning(2 * RATE + 1)[:-1].astype(np.float32)
    received = np.zeros(len(shifted) + size, np.float32)
    for second, range_m in enumerate(ranges_m):
        response = _impulse_response(float(range_m), sea, source_depth_m, hydrophone_depth_m)
        block = shifted[second * RATE : (second + 2) * RATE] * fade
        spectrum = fft.rfft(block, size) * fft.rfft(response, size)
        received[second * RATE : second * RATE + size] += fft.irfft(spectrum, size)
    return received[2 * RATE : seconds * RATE]


def _impulse_response(range_m: float, sea: Sea, source_m: float, hydrophone_m: float) -> Signal:
    """The method of images: paths with up to four bottom bounces, each spreading spherically."""
    bounces = np.repeat(np.arange(_BOTTOM_BOUNCES + 1), 4)[2:]
    leaves_up = np.tile([1, 1, 0, 0], _BOTTOM_BOUNCES + 1)[2:]
    arrives_down = np.tile([1, 0, 1, 0], _BOTTOM_BOUNCES + 1)[2:]
    height = 2 * bounces * sea.depth_m + (2 * leaves_up - 1) * source_m
    height = height + (2 * arrives_down - 1) * hydrophone_m
    surface_bounces = bounces - 1 + leaves_up + arrives_down
    # The first two are the direct path and its mirror in the surface (Lloyd's mirror).
    height[:2], surface_bounces[:2] = (hydrophone_m + source_m, hydrophone_m - source_m), (1, 0)
    length = np.hypot(range_m, height)
    sine = np.abs(height) / length
    delay = (length - length[1]) / SOUND_SPEED + _LEAD_TAPS / RATE
    # Rayleigh's coefficient for a fluid bottom 1.8 times as dense as water, with some loss.
    root = np.sqrt((1 / (sea.bottom_speed * (1 + 0.015j))) ** 2 - (1 - sine**2))
    bottom = (1.8 * sine - root) / (1.8 * sine + root)
    gain = (-1.0) ** surface_bounces * bottom**bounces / length
    gain[delay >= (_TAPS - _LEAD_TAPS) / RATE] = 0

    hertz = fft.rfftfreq(_TAPS, 1 / RATE).astype(np.float32)
    wavenumber = 2 * np.pi * hertz / SOUND_SPEED
    roughness_m = 0.0053 * sea.wind_ms**2  # the waves' rms height in a developed sea
    path_roughness = 2 * surface_bounces * (roughness_m * sine) ** 2
    scatter = np.outer(path_roughness.astype(np.float32), wavenumber**2)
    phase = np.outer((-2 * np.pi * delay).astype(np.float32), hertz)
    paths = np.exp(-np.minimum(scatter, 30)) * (np.cos(phase) + 1j * np.sin(phase))
    khz2 = (hertz / 1000) ** 2
    thorp_db_km = 0.11 * khz2 / (1 + khz2) + 44 * khz2 / (4100 + khz2) + 2.75e-4 * khz2
    absorption = 10 ** (-thorp_db_km * range_m / 20_000)
    transfer = (gain.astype(np.complex64)[:, None] * paths).sum(0) * absorption
    response: Signal = fft.irfft(transfer, _TAPS)
    return response


def sea_noise(sea: Sea, samples: int, rng: Generator) -> Signal:
    """Ambient pressure in µPa at one hydrophone: Wenz's curves, gusts, and far-off ships' lines."""
    khz = np.geomspace(0.005, RATE / 2000, 200)
    decade = np.log10(khz)
    wind = 50 + 7.5 * np.sqrt(sea.wind_ms) + 20 * decade - 40 * np.log10(khz + 0.4)
    shipping = 40 + 20 * (sea.shipping - 0.5) + 26 * decade - 60 * np.log10(khz + 0.03)
    levels = [17 - 30 * decade, wind + rng.normal(0, 2), shipping + rng.normal(0, 2)]
    if sea.rain:
        levels.append(rng.uniform(55, 70) - 6 * np.abs(decade - 0.7))
    density = np.sum(10 ** (np.array(levels) / 10), axis=0)
    hertz = fft.rfftfreq(samples, 1 / RATE)
    noise = shaped_noise(np.interp(hertz, 1000 * khz, density), samples, rng)
    noise *= np.exp(0.012 * sea.wind_ms * drift(samples, 1.5, rng))
    for _ in range(rng.poisson(2 * sea.shipping)):
        level_db = np.interp(0.06, khz, shipping) + rng.normal(0, 4, 4)
        cycles = rng.uniform(15, 90) * wandering_time(samples, 0.002, rng)
        noise += harmonics(cycles, 10 ** (level_db / 20), rng)
    return noise
