"""Where a window or a passage lies: in its files, in UTC, and in all the files end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from hydrofleet.labelling.batch import Windows
from hydrofleet.labelling.files import File
from hydrofleet.predictor import Heard


@dataclass(frozen=True)
class Place:
    file: File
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
class Span:
    """One row of a table."""

    start: Place
    end: Place
    label: str
    confidence: float | None
    heard: Heard | None = None  # if it is one window
    joins: tuple[Place, ...] = ()  # where it goes on into another file

    def by_file(self) -> Iterator[tuple[Place, float]]:
        """Where each file's part starts, and where it ends in the files end to end."""
        ends = (own.joined for own in (*self.joins, self.end))
        return zip((self.start, *self.joins), ends, strict=True)


def placed(windows: Windows) -> Iterator[tuple[Place, Place, Heard]]:
    last, before, reached = None, 0.0, 0.0
    for file, heard in windows:
        if file is not last:
            last, before = file, reached
        reached = before + heard.end
        start = Place(file, heard.start, before + heard.start, heard.origin)
        yield start, Place(file, heard.end, reached, heard.origin), heard
