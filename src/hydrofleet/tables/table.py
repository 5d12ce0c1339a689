"""Finding a table's header below any title, and reading the wanted columns of its rows."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.tables.sheets import Sheet, read_sheets
from hydrofleet.util.names import is_blank, normalise_name

MAX_ROWS = 2_000_000
_HEADER_SEARCH_ROWS = 50
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][+-]?0*\d)?", re.ASCII)

# Each column that is wanted, with the headings that it may have, the likeliest first.
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Row:
    """One row's wanted cells, with its file and line for error messages."""

    table: Location
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def problem(self, message: str) -> UserError:
        return UserError(f"{self.table}, row {self.line}: {message}")

    def number(self, column: str) -> float | None:
        """Parse a number with a decimal point or a decimal comma. None if the cell is empty."""
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if _NUMBER.fullmatch(digits := text if text.isascii() else normalise_name(text)):
            return float(digits.replace(",", "."))
        if is_blank(text):
            return None
        raise self.problem(f"{column} is {text!r}. Give a plain number, as in 12.5.")

    def seconds(self, column: str) -> float | None:
        text = self[column]
        if re.fullmatch(r"(?!0)\d{1,3}[,\N{FULLWIDTH COMMA}]\d{3}", text):
            raise self.problem(
                f"{column} is {text!r}, where the comma may mark decimals or thousands. "
                f"Write {text.replace(',', '.')} or {text.replace(',', '')}."
            )
        seconds = self.number(column)
        if seconds and seconds < 0:
            raise self.problem(f"{column} is {text!r}. Give seconds from the file's start.")
        return seconds


@dataclass(frozen=True)
class Table:
    path: Location
    columns: Columns
    sheet: Sheet
    header_line: int
    header: list[str]

    @cached_property
    def headings(self) -> dict[str, str]:
        """The heading of each wanted column that the table has."""
        indices = _column_indices(self.header, self.columns)
        return {name: self.header[index] for name, index in indices.items()}

    @property
    def unread(self) -> list[str]:
        """The headings of the columns that are not wanted."""
        return [text.strip() for text in self.header if text not in self.headings.values()]

    def rows(self, *, also: Columns | None = None, max_rows: int = MAX_ROWS) -> Iterator[Row]:
        path, sheet, header = self.path, self.sheet, self.header
        too_long = UserError(f"{path} has more than {max_rows:,} rows, the limit. Split it.")
        if sheet.length - self.header_line > max_rows:
            raise too_long
        indices = _column_indices(header, {**self.columns, **(also or {})})
        keys = list(map(heading_key, header))
        for index in indices.values():
            if keys.count(heading_key(name := header[index])) > 1:
                raise UserError(f"{path} has two columns named {name!r}. Remove or rename one.")
        for line, cells in islice(enumerate(sheet.rows(), 1), self.header_line, None):
            if line - self.header_line > max_rows:
                raise too_long
            wanted = {name: cells[i].strip() for name, i in indices.items() if i < len(cells)}
            if any(wanted.values()) and cells != header:
                row = Row(path, line, wanted)
                _check_row(row, sheet.separator, extra_cells=cells[len(header) :])
                yield row


def find_table(path: Location, columns: Columns, *, required: Collection[str]) -> Table:
    """The table whose header is the first row that has every `required` column."""
    return Table(path, columns, *_find_header(path, columns, required))


def read_table(
    path: Location, columns: Columns, *, required: Collection[str], max_rows: int = MAX_ROWS
) -> Iterator[Row]:
    yield from find_table(path, columns, required=required).rows(max_rows=max_rows)


def _check_row(row: Row, separator: str, *, extra_cells: list[str]) -> None:
    if separator and any(map(str.strip, extra_cells)):
        raise row.problem(
            f"it has more cells than the header. Put quotes round a cell that holds {separator!r}."
        )
    for column, text in row.cells.items():
        if separator and "\n" in text and separator in text:
            raise row.problem('a quote (") opens here and swallows the next rows. Close it.')
        if text.startswith("#") and _FORMULA_ERROR.fullmatch(text):
            raise row.problem(f"{column} is {text}, a failed formula. Fix it.")


@lru_cache(1 << 12)
def heading_key(text: str) -> str:
    """A key that is equal for headings such as "Start (s)" and "start_s"."""
    return re.sub(r"[\W_]", "", normalise_name(text))


def _column_indices(header: Sequence[str], columns: Columns) -> dict[str, int]:
    keys, indices = list(map(heading_key, header)), {}
    for column, headings in columns.items():
        if matches := [key for key in map(heading_key, headings) if key in keys]:
            indices[column] = keys.index(matches[0])
    return indices


def _find_header(
    path: Location, columns: Columns, required: Collection[str]
) -> tuple[Sheet, int, list[str]]:
    headers = []
    for sheet in read_sheets(path):
        for line, cells in enumerate(islice(sheet.rows(), _HEADER_SEARCH_ROWS), 1):
            if _column_indices(cells, columns).keys() >= set(required):
                headers.append((sheet, line, cells))
                break
    if not headers:
        names = " and ".join(repr(columns[column][0]) for column in required)
        wanted = f"{names} column" if len(required) == 1 else f"header with all of {names}"
        raise UserError(f"{path} has no {wanted} in its first {_HEADER_SEARCH_ROWS} rows. Add one.")
    if len(headers) > 1 and headers[0][0].name:
        sheets = " and ".join(repr(sheet.name) for sheet, _, _ in headers)
        raise UserError(f"{path} has such a table on the sheets {sheets}. Keep only one.")
    # Of a text file's separators, the one that gives the most columns wins, then the earliest.
    return max(headers, key=lambda header: (len(header[2]), -header[1]))
