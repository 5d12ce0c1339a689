"""Vessels, and the noise that they radiate."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from hydrofleet.simulation.signals import (
    RATE,
    Signal,
    harmonics,
    log_uniform,
    shaped_noise,
    wandering_time,
)

Range = tuple[float, float]


@dataclass(frozen=True)
class VesselType:
    """The ranges that a type's vessels are drawn from. Similar types have overlapping ranges."""

    shaft_rpm: Range
    blades: tuple[int, ...]
    geared_share: float  # with a geared four-stroke engine; the rest have a direct two-stroke
    engine_rpm: Range  # of a geared engine
    knots: Range
    depth_m: Range  # of the propeller
    hump_hz: Range  # where the cavitation spectrum peaks
    level_db: Range  # of broadband noise at service speed, re 1 µPa at 1 m
    modulation: Range  # how deeply the blades modulate the cavitation


TYPES = {
    "Cargo": VesselType(
        shaft_rpm=(85, 170),
        blades=(4, 5, 6),
        geared_share=0.3,
        engine_rpm=(400, 750),
        knots=(13, 22),
        depth_m=(4, 8),
        hump_hz=(50, 120),
        level_db=(178, 188),
        modulation=(0.1, 0.35),
    ),
    "Passenger": VesselType(
        shaft_rpm=(130, 300),
        blades=(4, 5),
        geared_share=1.0,
        engine_rpm=(480, 1100),
        knots=(13, 24),
        depth_m=(2.5, 5.5),
        hump_hz=(90, 240),
        level_db=(171, 183),
        modulation=(0.05, 0.3),
    ),
    "Tanker": VesselType(
        shaft_rpm=(65, 120),
        blades=(4, 5),
        geared_share=0.1,
        engine_rpm=(400, 750),
        knots=(10, 16),
        depth_m=(6, 12),
        hump_hz=(30, 70),
        level_db=(176, 186),
        modulation=(0.15, 0.45),
    ),
    "Tug": VesselType(
        shaft_rpm=(190, 380),
        blades=(3, 4),
        geared_share=1.0,
        engine_rpm=(750, 1900),
        knots=(7, 14),
        depth_m=(1.8, 4),
        hump_hz=(160, 450),
        level_db=(169, 180),
        modulation=(0.25, 0.65),
    ),
}


@dataclass(frozen=True)
class Lines:
    """The harmonics of one machine."""

    hertz: float
    levels_db: Signal  # relative to the broadband level
    follows_shaft: bool


@dataclass(frozen=True)
class Vessel:
    name: str  # its MMSI
    type: str
    shaft_hz: float
    blades: int
    knots: float
    depth_m: float
    hump_hz: float
    slope_db: float  # per octave, above the hump
    level_db: float
    modulation: Signal  # the depth at each harmonic of the shaft rate
    machinery: list[Lines]


def draw_vessel(name: str, type_name: str, rng: Generator) -> Vessel:
    kind = TYPES[type_name]
    shaft = rng.uniform(*kind.shaft_rpm) / 60
    blades = int(rng.choice(kind.blades))
    geared = rng.random() < kind.geared_share
    crank = rng.uniform(*kind.engine_rpm) / 60 if geared else shaft
    cycle = crank / 2 if geared else crank
    cylinders = int(rng.choice((6, 8, 9, 12) if geared else (5, 6, 7, 8)))

    def lines(hertz: float, count: int, top_db: Range, follows_shaft: bool = True) -> Lines:
        decay = -rng.uniform(6, 12) * np.log10(np.arange(1, count + 1))
        return Lines(hertz, rng.uniform(*top_db) + decay + rng.normal(0, 4, count), follows_shaft)

    machinery = [
        lines(shaft * blades, 8, (-14, -4)),
        lines(cycle * cylinders, 10, (-16, -6)),
        lines(cycle, 24, (-26, -16)),  # no two cylinders fire alike
        lines(rng.choice((10, 12, 12.5, 15, 25, 30)), 12, (-26, -12), False),  # the generator set
        lines(int(rng.choice((50, 60))), 6, (-30, -16), False),  # mains
    ]
    for _ in range(rng.integers(1, 5)):  # pumps
        machinery.append(lines(rng.uniform(20, 900), 2, (-34, -20), False))
    if geared:
        machinery.append(lines(crank * rng.integers(21, 48), 3, (-30, -16)))  # the gears' mesh
    # Every blade's pass modulates the cavitation, and uneven blades add the shaft rate.
    order = np.arange(1, 3 * blades + 1)
    depths = np.where(order % blades == 0, blades / order, rng.uniform(0, 0.6, len(order)) / order)
    return Vessel(
        name=name,
        type=type_name,
        shaft_hz=shaft,
        blades=blades,
        knots=rng.uniform(*kind.knots),
        depth_m=rng.uniform(*kind.depth_m),
        hump_hz=log_uniform(kind.hump_hz, rng),
        slope_db=rng.uniform(-7, -5),
        level_db=rng.uniform(*kind.level_db),
        modulation=rng.uniform(*kind.modulation) * depths,
        machinery=machinery,
    )


def radiate(vessel: Vessel, throttle: float, samples: int, rng: Generator) -> Signal:
    """Pressure at 1 m, in µPa, at `throttle` times the vessel's service speed."""
    # A slower propeller makes smaller, fewer bubbles: a higher hump, and 50 dB less per decade.
    ratio = np.maximum(fft.rfftfreq(samples, 1 / RATE), 1e-3) * throttle / vessel.hump_hz
    density = ratio**2 / (1 + ratio ** (2 - vessel.slope_db / 3.01))
    cavitation = shaped_noise(density / (density.mean() * RATE / 2), samples, rng)
    # Waves load the propeller, so its rate wanders more than a governed generator's.
    shaft_time = throttle * wandering_time(samples, 0.004, rng)
    steady_time = wandering_time(samples, 0.0005, rng)
    beat = harmonics(vessel.shaft_hz * shaft_time, vessel.modulation, rng)
    pressure = cavitation * np.maximum(1 + beat, 0.05) * np.float32(throttle**2.5)
    for machine in vessel.machinery:
        time, gain = (shaft_time, throttle**2) if machine.follows_shaft else (steady_time, 1)
        amplitudes = gain * np.sqrt(2) * 10 ** (machine.levels_db / 20)
        pressure += harmonics(machine.hertz * time, amplitudes, rng)
    return pressure * np.float32(10 ** (vessel.level_db / 20))
