"""A watch: hours of unbroken recording, in which ships that no survey holds come and go."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hydrofleet.simulation.passages import KNOT_MS, THROTTLES, arriving
from hydrofleet.simulation.sea import Sea, draw_sea, sea_noise
from hydrofleet.simulation.signals import RATE
from hydrofleet.simulation.survey import Survey, make_folders, write_recording
from hydrofleet.simulation.usv import Usv, record
from hydrofleet.simulation.vessels import TYPES, Vessel, draw_vessel, radiate
from hydrofleet.util.parallel import usable_cores
from hydrofleet.util.progress import with_progress

_HORIZON_M = 15_000  # along its course, either way
_CLOSEST_M = (400, 4_000)
_QUIET_MINUTES = (10, 40)
_FILE_MINUTES = 10
_BEFORE_THE_SURVEY = timedelta(days=365)


@dataclass(frozen=True)
class Transit:
    """One vessel from horizon to horizon. Times are in minutes of the watch."""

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
    """Kept by the USVs of `survey`."""

    survey: Survey
    hours: int

    def transits(self) -> list[Transit]:
        found: list[Transit] = []
        for number in count():
            rng = self.survey.rng(4, number)
            start = (found[-1].end if found else 0) + int(rng.integers(*_QUIET_MINUTES))
            vessel = draw_vessel(f"watch-{number}", str(rng.choice(list(TYPES))), rng)
            throttle = rng.uniform(*THROTTLES)
            end = start + round(2 * _HORIZON_M / (60 * vessel.knots * throttle * KNOT_MS))
            if end > 60 * self.hours:
                break
            closest = [
                float(np.exp(rng.uniform(*np.log(_CLOSEST_M)))) for _ in range(self.survey.usvs)
            ]
            found.append(Transit(vessel, throttle, closest, start, end))
        return found

    def sea(self, minute: int) -> Sea:
        """One place, where the weather and the far traffic move from one hour's to the next's."""
        hour, share = minute // 60, minute % 60 / 60
        place, now, soon = (draw_sea(self.survey.rng(5, own)) for own in (0, hour, hour + 1))
        return replace(
            place,
            wind_ms=now.wind_ms + share * (soon.wind_ms - now.wind_ms),
            shipping=now.shipping + share * (soon.shipping - now.shipping),
            rain=now.rain,
        )

    def minute(self, minute: int, number: int, transits: list[Transit]) -> NDArray[np.int16]:
        """What the USV with that `number` records."""
        usv: Usv = self.survey.fleet()[number]
        sea, rng = self.sea(minute), self.survey.rng(6, minute, number)
        pressure = sea_noise(sea, 60 * RATE, rng)
        for own in transits:
            if own.start <= minute < own.end:
                source = radiate(own.vessel, own.throttle, 62 * RATE, self.survey.rng(7, minute))
                seconds = 60 * (minute - own.closest) + np.arange(63) - 1
                along_m = seconds * own.vessel.knots * own.throttle * KNOT_MS
                places = 1j * own.closest_m[number] - along_m
                bearing = float(np.angle(places[31]))
                pressure += arriving(own.vessel, source, np.abs(places), bearing, usv, sea)
        return record(usv, pressure, sea, rng)


def simulate_continuous(folder: Path, watch: ContinuousRecording) -> Path:
    """Write it into `folder`, which must be new or empty. Returns the table of its passages."""
    fleet, transits = watch.survey.fleet(), watch.transits()
    make_folders(folder, fleet)
    began = watch.survey.start - _BEFORE_THE_SURVEY

    def write(first: int, number: int) -> None:
        minutes = [watch.minute(first + own, number, transits) for own in range(_FILE_MINUTES)]
        start = began + timedelta(minutes=first)
        write_recording(folder, fleet[number], start, np.concatenate(minutes))

    files = list(product(range(0, 60 * watch.hours, _FILE_MINUTES), range(len(fleet))))
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(with_progress(pool.map(lambda own: write(*own), files), len(files), "files simulated"))
    with (truth := folder / "passages.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["label", "start_utc", "closest_utc", "end_utc"])
        for own in transits:
            times = (began + timedelta(minutes=at) for at in (own.start, own.closest, own.end))
            writer.writerow([own.vessel.type, *(f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in times)])
    return truth
