"""Simulated changes of sea noise, and failing hydrophones. Samples are in 16-bit counts."""

from dataclasses import replace

import numpy as np
from scipy.signal import butter, sosfilt

from hydrofleet.simulation.continuous import ContinuousRecording
from hydrofleet.simulation.signals import RATE


class Gale(ContinuousRecording):
    """Rain and a wind of 20 m/s, where the training surveys have 1 to 12 m/s."""

    def sea(self, minute):
        return replace(super().sea(minute), wind_ms=20, rain=True)


def shrimp(samples, rng):
    """A bed of snapping shrimp: sharp clicks of very uneven size, together as loud as the sea."""
    clicks = rng.lognormal(0, 1.5, len(samples)) * (rng.random(len(samples)) < 200 / RATE)
    clicks = sosfilt(butter(2, 2_000, "high", fs=RATE, output="sos"), clicks)
    return samples + clicks * 150 / clicks.std()


def hum(samples, rng):
    """Water in the cable: 20 dB less signal, and the inverter's hum."""
    turns = 2 * np.pi * 50 * np.arange(len(samples)) / RATE
    return samples / 10 + sum(60 / n * np.sin(n * turns + rng.uniform(0, 7)) for n in range(1, 16))


def lost_bass(samples, rng):
    """A cracked element, which no longer hears below 500 Hz."""
    return sosfilt(butter(1, 500, "high", fs=RATE, output="sos"), samples)


def dropouts(samples, rng):
    """A loose connector, which is open for a third of the time."""
    return samples * np.repeat(rng.random(len(samples) // 1_200) > 1 / 3, 1_200)


def dead(samples, rng):
    """Only the recorder's own noise is left."""
    return rng.normal(0, 1, len(samples))


DAMAGE = {
    fault.__name__.replace("_", " "): fault for fault in (shrimp, hum, lost_bass, dropouts, dead)
}
