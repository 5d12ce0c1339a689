"""The ways in which a manifest gives the start and end of a row's segment."""

from collections.abc import Collection

from hydrofleet.errors import UserError
from hydrofleet.tables.table import Row, Table, heading_key
from hydrofleet.util.names import normalise_name

_SECONDS_IN = {
    **dict.fromkeys(["", "s", "sec", "secs", "seconds", "in seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "mins", "minutes"], 60.0),
}
_WORDS = {
    "start": ("start", "begin", "onset", "t start", "time start", "tmin", "t0"),
    "end": ("end", "stop", "t end", "time end", "tmax", "t1"),
    "offset": ("offset", "file offset"),
    "duration": ("duration", "dur", "length", "delta"),
}
# For each column, its possible headings, each with its unit in seconds.
_HEADINGS = {
    column: {
        heading_key(word + time + unit): seconds
        for word in words
        for time in ("", "time")
        for unit, seconds in _SECONDS_IN.items()
        # In a table of ships, a bare length is in metres.
        if word != "length" or unit
    }
    for column, words in _WORDS.items()
}
TIME_COLUMNS = {column: list(headings) for column, headings in _HEADINGS.items()}


class Times:
    """Which of a table's columns give the segments, and in what units."""

    def __init__(self, table: Table) -> None:
        headings = {name: text for name, text in table.headings.items() if name in _HEADINGS}
        self._units = {name: _HEADINGS[name][heading_key(text)] for name, text in headings.items()}
        self._start, self._end = _start_and_end(table, headings)
        only_start = headings.keys() == {self._start}
        if only_start and "length" in map(normalise_name, table.header):
            raise UserError(
                f"In {table.path}, length may be a ship's or a segment's. Name the column "
                "duration or ship length."
            )
        # Without a start, a duration is the file's.
        self._duration = "duration" if self._start in headings else ""
        used = self._start, self._end, self._duration
        self.unread = [text for name, text in headings.items() if name not in used]

    def segment(self, row: Row) -> tuple[float, float | None]:
        start, end = self._seconds(row, self._start) or 0.0, self._seconds(row, self._end)
        if end is None and (duration := self._seconds(row, self._duration)) is not None:
            end = round(start + duration, 9)
        if end is not None and end <= start:
            raise row.problem(f"end ({end:g} s) must be after start ({start:g} s).")
        return start, end

    def _seconds(self, row: Row, column: str) -> float | None:
        number = row.seconds(column) if column in self._units else None
        return number and number * self._units[column]


def _start_and_end(table: Table, columns: Collection[str]) -> tuple[str, str]:
    """The start and end columns. An offset is the end beside an onset, and else the start."""
    if "offset" not in columns or ("start" in columns and "end" in columns):
        return "start", "end"
    offset = table.headings["offset"]
    if "start" not in columns and ("duration" in columns or "end" in columns):
        return "offset", "end"
    if heading_key(table.headings.get("start", "")).startswith("onset"):
        return "start", "offset"
    raise UserError(
        f"In {table.path}, {offset!r} may be where a segment starts or where it ends. Name the "
        "columns start and end."
    )
