"""A passage: one vessel on a straight course, heard by every USV from its own place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hydrofleet.simulation.sea import Sea, draw_sea, propagate, sea_noise
from hydrofleet.simulation.signals import RATE, Signal
from hydrofleet.simulation.usv import Usv, record
from hydrofleet.simulation.vessels import Vessel, radiate

RANGES_M = (400, 8_000)
THROTTLES = (0.8, 1.05)
_STATION_M = 1_500
_RECORDING_DB, _RECORDING_DEPTH_M = 178, 5  # a middling vessel's
KNOT_MS = 0.5144


@dataclass(frozen=True)
class SimulatedRecording:
    usv: Usv
    range_m: float | None
    samples: NDArray[np.int16]
    place_m: complex  # east and north of the vessel at mid-recording
    vessel_ms: float = 0  # its speed, eastward


def simulate_passage(
    vessel: Vessel | None, fleet: Sequence[Usv], seconds: int, rng: Generator
) -> Iterator[SimulatedRecording]:
    """Each USV's recording of `vessel`, or of the sea alone."""
    sea = draw_sea(rng)
    if vessel is None:
        for number, usv in enumerate(fleet):
            noise = record(usv, sea_noise(sea, seconds * RATE, rng), sea, rng)
            yield SimulatedRecording(
                usv, None, noise, _STATION_M * np.exp(2j * np.pi * number / len(fleet))
            )
        return
    throttle = rng.uniform(*THROTTLES)
    source = radiate(vessel, throttle, (seconds + 2) * RATE, rng)
    speed_ms = vessel.knots * throttle * KNOT_MS
    along_m = (np.arange(seconds + 3) - seconds / 2 - 1) * speed_ms
    for usv in fleet:
        range_m = _draw_range(rng)
        bearing = rng.uniform(0, 2 * np.pi)
        place_m = range_m * np.exp(1j * bearing)
        ship = arriving(vessel, source, np.abs(place_m - along_m), bearing, usv, sea)
        pressure = ship + sea_noise(sea, seconds * RATE, rng)
        yield SimulatedRecording(usv, range_m, record(usv, pressure, sea, rng), place_m, speed_ms)


def arriving(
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
    # A hull shields its propeller from listeners ahead.
    return np.float32(10 ** (-4 * max(np.cos(bearing), 0) ** 2 / 20)) * ship


def simulate_channel(sound: Signal, usv: Usv, sea: Sea, rng: Generator) -> NDArray[np.int16]:
    """What `usv` would record if a vessel that lies still radiated `sound`, of whole seconds."""
    source = np.pad(sound * np.float32(10 ** (_RECORDING_DB / 20) / sound.std()), RATE, "reflect")
    ranges_m = np.full(len(sound) // RATE + 3, _draw_range(rng))
    ship = propagate(
        source,
        ranges_m,
        sea,
        source_depth_m=_RECORDING_DEPTH_M,
        hydrophone_depth_m=usv.hydrophone_depth_m,
    )
    return record(usv, ship + sea_noise(sea, len(sound), rng), sea, rng)


def _draw_range(rng: Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(RANGES_M))))
