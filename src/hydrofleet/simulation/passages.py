"""A passage: one vessel on a straight course, which each USV records from a different place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hydrofleet.simulation.sea import Sea, draw_sea, propagate, sea_noise
from hydrofleet.simulation.signals import RATE, Signal, log_uniform
from hydrofleet.simulation.usv import Usv, record
from hydrofleet.simulation.vessels import Vessel, radiate

RANGES_M = (400, 8_000)
THROTTLES = (0.8, 1.05)
_RING_RADIUS_M = 1_500  # with no vessel, the USVs lie on a ring
_SOURCE_DB, _SOURCE_DEPTH_M = 178, 5  # the source level and depth of a typical vessel
KNOT_MS = 0.5144


@dataclass(frozen=True)
class SimulatedRecording:
    usv: Usv
    range_m: float | None
    samples: NDArray[np.int16]
    position_m: complex  # east and north of the vessel at mid-recording
    vessel_ms: float = 0  # the vessel's speed, eastward


def simulate_passage(
    vessel: Vessel | None, fleet: Sequence[Usv], seconds: int, rng: Generator
) -> Iterator[SimulatedRecording]:
    """Each USV's recording of `vessel`, or of the sea alone."""
    sea = draw_sea(rng)
    if vessel is None:
        for number, usv in enumerate(fleet):
            noise = record(usv, sea_noise(sea, seconds * RATE, rng), sea, rng)
            position_m = _RING_RADIUS_M * np.exp(2j * np.pi * number / len(fleet))
            yield SimulatedRecording(usv, None, noise, position_m)
        return
    throttle = rng.uniform(*THROTTLES)
    source = radiate(vessel, throttle, (seconds + 2) * RATE, rng)
    speed_ms = vessel.knots * throttle * KNOT_MS
    along_m = (np.arange(seconds + 3) - seconds / 2 - 1) * speed_ms
    for usv in fleet:
        range_m = log_uniform(RANGES_M, rng)
        bearing = rng.uniform(0, 2 * np.pi)
        position_m = range_m * np.exp(1j * bearing)
        ship = received_pressure(vessel, source, np.abs(position_m - along_m), bearing, usv, sea)
        pressure = ship + sea_noise(sea, seconds * RATE, rng)
        samples = record(usv, pressure, sea, rng)
        yield SimulatedRecording(usv, range_m, samples, position_m, speed_ms)


def received_pressure(
    vessel: Vessel, source: Signal, ranges_m: Signal, bearing: float, usv: Usv, sea: Sea
) -> Signal:
    """The vessel's pressure at a USV that lies `bearing` radians off its bow."""
    ship = propagate(
        source,
        np.maximum(ranges_m, 50),
        sea,
        source_depth_m=vessel.depth_m,
        hydrophone_depth_m=usv.hydrophone_depth_m,
    )
    # A hull shields its propeller from hydrophones ahead.
    return np.float32(10 ** (-4 * max(np.cos(bearing), 0) ** 2 / 20)) * ship


def simulate_channel(sound: Signal, usv: Usv, sea: Sea, rng: Generator) -> NDArray[np.int16]:
    """What `usv` would record if a stationary vessel radiated `sound`, of whole seconds."""
    source = np.pad(sound * np.float32(10 ** (_SOURCE_DB / 20) / sound.std()), RATE, "reflect")
    ranges_m = np.full(len(sound) // RATE + 3, log_uniform(RANGES_M, rng))
    ship = propagate(
        source,
        ranges_m,
        sea,
        source_depth_m=_SOURCE_DEPTH_M,
        hydrophone_depth_m=usv.hydrophone_depth_m,
    )
    return record(usv, ship + sea_noise(sea, len(sound), rng), sea, rng)
