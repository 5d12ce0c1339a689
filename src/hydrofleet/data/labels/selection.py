"""A segment of audio that a person selected in Raven or Audacity."""

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from hydrofleet.tables.table import Row
from hydrofleet.util.names import is_blank, normalise_name

_MMSI = re.compile(r"(?:^|[\s,;:(_-]+)(?:mmsi\W*)?(\d{9})(?:[\s,;:)_-]+|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    start: float
    end: float
    label: str
    vessel: str = ""
    channel: int = 1
    end_file: str = ""  # the name of the file that it ends in, where the table says


def selection_of(row: Row, shift: float = 0) -> Selection:
    start, end = row.number("start"), row.number("end")
    if start is None or end is None or end < start:
        raise row.problem("a selection needs a start and an end after it, in seconds.")
    if (channel := channel_of(row["channel"] or "1")) is None:
        raise row.problem(f"Channel is {row['channel']!r}. Give its number, counted from 1.")
    label, mmsi = split_mmsi(row["label"])
    vessel = mmsi if is_blank(row["vessel"]) else row["vessel"]
    times = max(0.0, round(start + shift, 6)), round(end + shift, 6)
    return Selection(*times, label, vessel, channel, PureWindowsPath(row["end_file"]).name)


def channel_of(text: str) -> int | None:
    """Parse a channel number that counts from 1. Returns None for anything else."""
    number = re.fullmatch(r"([1-9]\d?)([.,]0+)?", normalise_name(text))
    return int(number[1]) if number else None


def split_mmsi(label: str) -> tuple[str, str]:
    """The class and the MMSI in "Tanker 316001234". Either may be missing."""
    if match := _MMSI.fullmatch(normalise_name(label)):
        return "", match[1]
    if match := _MMSI.search(label):
        return f"{label[: match.start()]} {label[match.end() :]}".strip(), match[1]
    return label.strip(), ""
