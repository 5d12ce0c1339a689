"""Audacity's label tracks: a start, an end and a text on each line."""

import re
from collections.abc import Iterator
from itertools import takewhile

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.labels.selection import Selection, selection_of, split_mmsi
from hydrofleet.storage.locations import Location
from hydrofleet.tables.sheets import read_lines
from hydrofleet.tables.table import Row

_ROW = re.compile(r"([-\d][^\t]*\t[^\t]+|([^\t]*\t)?[\d.,]+)\t[^\t]")  # a line with a time in it
_TIME = re.compile(r"\d+(\.\d*)?([eE][+-]?\d+)?")
_READINGS = re.compile(r"[-\d.]{3,}([\s;].*)?|\d+[\s;][-\d.\s;]+")
_EXPORTED = re.compile(r"(\d+[.,]\d{6}\t){2}\d+")  # Audacity writes six decimals
_PREDICTED = re.compile(r"(\d+\.\d{3})\t(\d+\.\d{3})\t[^\t]+")  # `predict` writes three decimals


def title_lines(head: str) -> int | None:
    """Count the lines before the first label. Returns None if the text has no label."""
    lines = [line for line in head.splitlines() if line.strip()][:10]
    for number, line in enumerate(lines):
        start, end, name = (*(cell.replace(",", ".") for cell in _cells(line)), "", "", "")[:3]
        # A sensor's log differs by more numbers, times beyond any recording's length, or headings.
        if _TIME.fullmatch(start) and _TIME.fullmatch(end):
            text = split_mmsi(name)[0]
            named = name and (_EXPORTED.fullmatch(line) or not _READINGS.fullmatch(text))
            fits = float(start) <= float(end) < 1e7 and (named or not (name or number))
            # A label with a mistyped time must not be skipped as a title.
            titles = takewhile(lambda title: not _ROW.match(title), lines[:number])
            return len(list(titles)) if fits else None
    return None


def read(table: Location, title: int) -> Iterator[Selection]:
    lines = [(number, line) for number, line in enumerate(read_lines(table), 1) if line.strip()]
    for number, line in lines[title:]:
        # A line that starts with a backslash holds the frequencies of the label above it.
        if (cells := _cells(line)) and cells[0] != "\\":
            row = dict(zip(("start", "end", "label"), cells, strict=False))
            yield selection_of(Row(table, number, row))


def looks_predicted(table: Location) -> bool:
    """Whether a table's times are written as `predict` writes them, and lie at windows' edges."""
    rows = list(map(_PREDICTED.fullmatch, read_lines(table)))
    spans = [(float(row[1]), float(row[2])) for row in rows if row]
    if len(spans) < len(rows):
        return False
    # Only the last passage may end where the file does. An overlap is seldom finer than 0.5 s.
    edges = [time for span in spans for time in span][:-1]
    return all(time % 0.5 == 0 for time in edges) or all(
        round(end - start, 2) == SECONDS for start, end in spans
    )


def _cells(line: str) -> list[str]:
    """Audacity writes tabs. People type spaces, and spreadsheets save their own separators."""
    line = line.replace('"', "").strip()
    separator = next((character for character in "\t;" if character in line), None)
    if not separator and re.match(r"[\d.]+, ?[\d.]+(,|$)", line):
        separator = ","
    cells = [cell.strip() for cell in line.split(separator, 2)]
    return cells if any(cells) else []
