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
    joined: float  # seconds, were the batch's files played one after another
    origin: float | None = None  # from the file's header, which overrules its name

    @property
    def utc(self) -> datetime | None:
        start = self.file.start if self.origin is None else self.origin
        return (
            None if start is None else datetime.fromtimestamp(round(start + self.seconds, 3), UTC)
        )


@dataclass(frozen=True)
class Detection:
    """One row of a table."""

    start: Position
    end: Position
    label: str
    confidence: float | None
    heard: Prediction | None = None  # if it is one window
    joins: tuple[Position, ...] = ()  # where it goes on into another file

    def by_file(self) -> Iterator[tuple[Position, float]]:
        """Where each file's part starts, and where it ends in the files end to end."""
        ends = (own.joined for own in (*self.joins, self.end))
        return zip((self.start, *self.joins), ends, strict=True)


def placed(windows: Windows) -> Iterator[tuple[Position, Position, Prediction]]:
    last, before, reached = None, 0.0, 0.0
    for file, heard in windows:
        if file is not last:
            last, before = file, reached
        reached = before + heard.end
        start = Position(file, heard.start, before + heard.start, heard.origin)
        yield start, Position(file, heard.end, reached, heard.origin), heard
