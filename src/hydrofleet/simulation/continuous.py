"""Hours of continuous recording, during which ships that are in no survey come and go."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hydrofleet.simulation.passages import KNOT_MS, THROTTLES, received_pressure
from hydrofleet.simulation.sea import Sea, draw_sea, sea_noise
from hydrofleet.simulation.signals import RATE, log_uniform
from hydrofleet.simulation.survey import Survey, make_folders, write_recording
from hydrofleet.simulation.usv import record
from hydrofleet.simulation.vessels import TYPES, Vessel, draw_vessel, radiate
from hydrofleet.util.parallel import usable_cores
from hydrofleet.util.progress import with_progress

_HORIZON_M = 15_000  # along a vessel's course, on either side of its closest approach
_CLOSEST_M = (400, 4_000)
_QUIET_MINUTES = (10, 40)
_FILE_MINUTES = 10
_BEFORE_THE_SURVEY = timedelta(days=365)


@dataclass(frozen=True)
class Transit:
    """One vessel's passage from horizon to horizon. Times are minutes into the recording."""

    vessel: Vessel
    throttle: float
    closest_m: list[float]  # to each USV
    start: int
    end: int

    @property
    def closest(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class ContinuousRecording:
    """What the USVs of `survey` record in `hours` at one place."""

    survey: Survey
    hours: int

    def transits(self) -> list[Transit]:
        transits: list[Transit] = []
        for number in count():
            rng = self.survey.rng(4, number)
            start = (transits[-1].end if transits else 0) + int(rng.integers(*_QUIET_MINUTES))
            vessel = draw_vessel(f"transit-{number}", str(rng.choice(list(TYPES))), rng)
            throttle = rng.uniform(*THROTTLES)
            end = start + round(2 * _HORIZON_M / (60 * vessel.knots * throttle * KNOT_MS))
            if end > 60 * self.hours:
                break
            closest_m = [log_uniform(_CLOSEST_M, rng) for _ in range(self.survey.usvs)]
            transits.append(Transit(vessel, throttle, closest_m, start, end))
        return transits

    def sea(self, minute: int) -> Sea:
        """The place is fixed. Wind and distant shipping are interpolated between hourly draws."""
        hour, share = minute // 60, minute % 60 / 60
        place, now, soon = (draw_sea(self.survey.rng(5, index)) for index in (0, hour, hour + 1))
        return replace(
            place,
            wind_ms=now.wind_ms + share * (soon.wind_ms - now.wind_ms),
            shipping=now.shipping + share * (soon.shipping - now.shipping),
            rain=now.rain,
        )

    def minute(self, minute: int, number: int, transits: list[Transit]) -> NDArray[np.int16]:
        """The samples that USV `number` records in that minute."""
        usv = self.survey.fleet()[number]
        sea, rng = self.sea(minute), self.survey.rng(6, minute, number)
        pressure = sea_noise(sea, 60 * RATE, rng)
        for transit in transits:
            if transit.start <= minute < transit.end:
                vessel, throttle = transit.vessel, transit.throttle
                source = radiate(vessel, throttle, 62 * RATE, self.survey.rng(7, minute))
                seconds = 60 * (minute - transit.closest) + np.arange(63) - 1
                along_m = seconds * vessel.knots * throttle * KNOT_MS
                offsets_m = 1j * transit.closest_m[number] - along_m
                bearing = float(np.angle(offsets_m[31]))
                pressure += received_pressure(vessel, source, np.abs(offsets_m), bearing, usv, sea)
        return record(usv, pressure, sea, rng)


def simulate_continuous(folder: Path, recording: ContinuousRecording) -> Path:
    """Write `recording` into a new or empty `folder`. Returns the table of its passages."""
    fleet, transits = recording.survey.fleet(), recording.transits()
    make_folders(folder, fleet)
    began = recording.survey.start - _BEFORE_THE_SURVEY

    def write(file: tuple[int, int]) -> None:
        first, number = file
        minutes = range(first, first + _FILE_MINUTES)
        samples = np.concatenate([recording.minute(minute, number, transits) for minute in minutes])
        write_recording(folder, fleet[number], began + timedelta(minutes=first), samples)

    files = list(product(range(0, 60 * recording.hours, _FILE_MINUTES), range(len(fleet))))
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(with_progress(pool.map(write, files), len(files), "files simulated"))
    with (truth := folder / "passages.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["label", "start_utc", "closest_utc", "end_utc"])
        for transit in transits:
            minutes = transit.start, transit.closest, transit.end
            times = (f"{began + timedelta(minutes=at):%Y-%m-%dT%H:%M:%SZ}" for at in minutes)
            writer.writerow([transit.vessel.type, *times])
    return truth
