"""Where a window or a passage lies: in its files, in UTC, and in all the files end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from hydrofleet.inference.archive.batch import Windows
from hydrofleet.inference.archive.files import InputFile
from hydrofleet.inference.predictor import Prediction


@dataclass(frozen=True)
class Position:
    file: InputFile
    seconds: float
    elapsed: float  # seconds from the start of the batch, with its files laid end to end
    origin: float | None = None  # from the file's header, which overrules its name

    @property
    def utc(self) -> datetime | None:
        start = self.file.start if self.origin is None else self.origin
        if start is None:
            return None
        return datetime.fromtimestamp(round(start + self.seconds, 3), UTC)


@dataclass(frozen=True)
class Detection:
    """A labelled window or passage, which is one row of a table."""

    start: Position
    end: Position
    label: str
    confidence: float | None
    prediction: Prediction | None = None  # only for a window
    joins: tuple[Position, ...] = ()  # where a passage continues into another file

    def by_file(self) -> Iterator[tuple[Position, float]]:
        """Yield the start of the part in each file, and the `elapsed` seconds at its end."""
        ends = (position.elapsed for position in (*self.joins, self.end))
        return zip((self.start, *self.joins), ends, strict=True)


def placed(windows: Windows) -> Iterator[tuple[Position, Position, Prediction]]:
    last_file, offset, elapsed_end = None, 0.0, 0.0
    for file, prediction in windows:
        if file is not last_file:
            last_file, offset = file, elapsed_end
        elapsed_end = offset + prediction.end
        start = Position(file, prediction.start, offset + prediction.start, prediction.origin)
        yield start, Position(file, prediction.end, elapsed_end, prediction.origin), prediction
