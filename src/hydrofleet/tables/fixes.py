"""Parsing text columns into position fixes. A few bad rows are counted and skipped."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hydrofleet.errors import UserError
from hydrofleet.timestamps.parsing import LOCAL_DATE, NOT_A_TIME, DateOrder, date_order, parse_time
from hydrofleet.util.names import is_blank
from hydrofleet.util.progress import log

Floats = NDArray[np.float64]
_TOLERATED_ROWS, _TOLERATED_SHARE = 3, 0.02
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def text_table(cells: Mapping[str, Any], rows: Sequence[int] | NDArray[np.int64]) -> pa.Table:
    """A table of trimmed text columns, plus a "row" column with each row's number in its file."""
    table = pa.table(cells)
    columns = {
        name: pc.utf8_trim_whitespace(table[name].cast(pa.string())).fill_null("") for name in cells
    }
    return pa.table({**columns, "row": pa.array(rows, pa.int64())})


def convert(column: pa.ChunkedArray, function: Callable[[str], Any], dtype: type) -> NDArray[Any]:
    """Apply `function` to each cell. Logs repeat values, so it runs once for each distinct cell."""
    encoded = column.combine_chunks().dictionary_encode()
    values: NDArray[Any] = np.fromiter(map(function, encoded.dictionary.to_pylist()), dtype)
    return values[encoded.indices.to_numpy()]


def has_position(lat: Floats, lon: Floats) -> NDArray[np.bool_]:
    """AIS says 91 and 181 when it has no position, and a GPS without a fix says 0 and 0."""
    return ~(np.isnan(lat) | np.isnan(lon) | (lat == 91) | (lon == 181) | (lat == 0) & (lon == 0))


class FixParser:
    """Parses one file, a table at a time. `tables` rereads the file to settle the date order."""

    def __init__(
        self, source: str, order: DateOrder | None, tables: Callable[[], Iterable[pa.Table]]
    ) -> None:
        self.source, self.order, self.tables = source, order, tables
        self.good = self.bad = 0
        self.first_problem = ""

    def parse(self, table: pa.Table, units_per_degree: int = 1) -> tuple[Floats, Floats, Floats]:
        """Time, latitude and longitude. The latitude is NaN where a row gives no usable fix."""
        lat, lon = _parse_numbers(table["lat"]), _parse_numbers(table["lon"])
        if units_per_degree > 1:
            scaled = (lat == lat.round()) & (lon == lon.round()) & (abs(lat) + abs(lon) > 360)
            lat, lon = np.where(scaled, np.divide([lat, lon], units_per_degree), [lat, lon])
        usable = has_position(lat, lon)
        on_earth = (abs(lat) <= 90) & (lon >= -180) & (lon <= 360)
        problem = "{lat!r}, {lon!r} is not a latitude and a longitude in degrees."
        self.reject(table, usable & ~on_earth, problem)
        usable &= on_earth
        table = table.append_column("when", _time_texts(table))
        times = convert(table["when"], self._parse_time, float)
        self.reject(table, usable & np.isnan(times), f"{{when!r}} {NOT_A_TIME}")
        usable &= ~np.isnan(times)
        self.good += int(usable.sum())
        return times, np.where(usable, lat, np.nan), lon

    def reject(self, table: pa.Table, bad: NDArray[np.bool_], problem: str) -> None:
        """Count the `bad` rows. `problem` is a format string over a row's cells."""
        self.bad += int(bad.sum())
        if bad.any() and not self.first_problem:
            (row,) = table.slice(bad.argmax(), 1).to_pylist()
            self.first_problem = f"{self.source}, row {row['row']}: {problem.format(**row)}"

    def finish(self) -> None:
        """Refuse a file with many bad rows, as it is misread and whole ships may be missing."""
        if self.bad > min(
            self.good, max(_TOLERATED_ROWS, _TOLERATED_SHARE * (self.good + self.bad))
        ):
            raise UserError(f"{self.first_problem} Bad rows in all: {self.bad:,}.")
        if self.bad:
            log.info("Bad rows skipped: %s. The first is %s", f"{self.bad:,}", self.first_problem)

    def _parse_time(self, text: str) -> float:
        if not self.order and LOCAL_DATE.fullmatch(text):
            columns = (_time_texts(table).unique().to_pylist() for table in self.tables())
            self.order = date_order(chain.from_iterable(columns), self.source)
        try:
            return parse_time(text, self.order)
        except ValueError:
            return math.nan


def _parse_numbers(column: pa.ChunkedArray) -> Floats:
    """NaN for a blank cell, and infinite for one that is not a number."""
    try:
        return np.array(column.cast(pa.float64()))
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.replace_substring(column, ",", "."), "\N{MINUS SIGN}", "-")
    valid = pc.match_substring_regex(text, _NUMBER)
    numbers = np.array(pc.if_else(valid, text, "inf").cast(pa.float64()))
    blank = convert(pc.if_else(valid, "0", column), is_blank, bool)
    return np.where(blank, np.nan, numbers)


def _time_texts(table: pa.Table) -> pa.ChunkedArray:
    """The time column, with the date put in front if the date is in a separate column."""
    if "date" not in table.column_names:
        return table["time"]
    date = pc.replace_substring_regex(table["date"], r"[T ]00:00:00[.0]*$", "")
    clock_only = pc.match_substring_regex(table["time"], r"^\d\d?:")
    joined = pc.binary_join_element_wise(date, table["time"], " ")
    return pc.if_else(clock_only, pc.utf8_ltrim_whitespace(joined), table["time"])
