"""A whole simulated survey on disk: recordings, a manifest, AIS, tracks and sonar images."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray

from hydrofleet.errors import UserError
from hydrofleet.media.audio_file import SIMULATED
from hydrofleet.simulation.logs import Logs
from hydrofleet.simulation.passages import simulate_passage
from hydrofleet.simulation.side_scan import OUTLINES, side_scan
from hydrofleet.simulation.signals import RATE
from hydrofleet.simulation.usv import Usv, draw_usv
from hydrofleet.simulation.vessels import TYPES, Vessel, draw_vessel
from hydrofleet.util.names import BACKGROUND
from hydrofleet.util.parallel import usable_cores
from hydrofleet.util.progress import with_progress

_RETURNING_SHARE = 0.15
_FIRST_PASSAGE = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Survey:
    seed: int = 0
    usvs: int = 3
    vessels: int = 60  # of each type, and as many recordings of background
    seconds: int = 10
    labelled: float = 0.4
    images: int = 32  # of each kind

    def rng(self, *stream: int) -> Generator:
        """Each object has a separate random stream, so a larger survey keeps the same vessels."""
        return np.random.default_rng([self.seed, *stream])

    def fleet(self) -> list[Usv]:
        return [draw_usv(f"usv-{n}", self.rng(0, n)) for n in range(1, self.usvs + 1)]

    @property
    def start(self) -> datetime:
        """Surveys are years apart, so that none shares a block of time."""
        return _FIRST_PASSAGE + timedelta(days=self.seed * 2_503 % 25_000)


@dataclass(frozen=True)
class _Passage:
    number: int
    vessel: Vessel | None
    label: str


def simulate(folder: Path, survey: Survey) -> Path:
    """Write `survey` into `folder`, which must be new or empty, and return its manifest."""
    fleet = survey.fleet()
    make_folders(folder, fleet)
    passages, rows, logs = _schedule(survey), [], Logs()
    with ThreadPoolExecutor(usable_cores()) as pool:
        written = pool.map(lambda passage: _write_passage(passage, fleet, survey, folder), passages)
        for passage_rows, passage_logs in with_progress(
            written, len(passages), "passages simulated"
        ):
            rows += passage_rows
            logs.extend(passage_logs)
    logs.save(folder)
    for number, kind in enumerate(OUTLINES):
        (folder / "sonar" / kind).mkdir(parents=True)
        for image in range(survey.images):
            path = folder / "sonar" / kind / f"{image:04}.png"
            side_scan(kind, survey.rng(3, number, image)).save(path)
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return manifest


def make_folders(folder: Path, fleet: list[Usv]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty. Give simulate a new or empty folder.")
    try:
        for usv in fleet:
            (folder / "audio" / usv.name).mkdir(parents=True)
    except OSError as error:
        raise UserError(f"Cannot make {folder}: {error.strerror}. Choose another folder.") from None


def write_recording(folder: Path, usv: Usv, start: datetime, samples: NDArray[np.int16]) -> str:
    path = f"audio/{usv.name}/{usv.name}_{start:%Y%m%dT%H%M%SZ}.wav"
    with soundfile.SoundFile(folder / path, "w", RATE, 1, "PCM_16") as sound:
        sound.comment = SIMULATED
        sound.write(samples)
    return path


def _schedule(survey: Survey) -> list[_Passage]:
    passages: list[_Passage] = []
    for index in range(survey.vessels):
        # Spread evenly, so that every class has the same share of labelled vessels.
        before, after = (np.ceil(count * survey.labelled - 1e-9) for count in (index, index + 1))
        labelled = after > before
        for number, type_name in enumerate(TYPES):
            rng = survey.rng(1, number, index)
            mmsi = 200_000_000 + (survey.seed * 1_000_003 + len(passages)) % 500_000_000
            vessel = draw_vessel(str(mmsi), type_name, rng)
            for _ in range(2 if rng.random() < _RETURNING_SHARE else 1):
                passages.append(_Passage(len(passages), vessel, type_name if labelled else ""))
        passages.append(_Passage(len(passages), None, BACKGROUND if labelled else ""))
    return passages


def _write_passage(
    passage: _Passage, fleet: list[Usv], survey: Survey, folder: Path
) -> tuple[list[dict[str, str]], Logs]:
    start = survey.start + timedelta(hours=2 * passage.number)
    rng = survey.rng(2, passage.number)
    recordings = list(simulate_passage(passage.vessel, fleet, survey.seconds, rng))
    rows = [
        {
            "path": write_recording(folder, recording.usv, start, recording.samples),
            "label": passage.label,
            "vessel": passage.vessel.name if passage.vessel else "",
            "usv": recording.usv.name,
            "event": f"sim{survey.seed}-passage-{passage.number:05}",
            "range_m": f"{recording.range_m:.0f}" if recording.range_m else "",
        }
        for recording in recordings
    ]
    return rows, Logs.of(passage.vessel, recordings, start.timestamp(), survey.seconds)
