"""A table's rows under its header, past any title and empty rows."""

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
_HEADER_WITHIN = 50
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][+-]?0*\d)?", re.ASCII)

# Each column that is wanted, with the headings that it may have, the likeliest first.
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Row:
    """One row's wanted cells, and where a user finds it."""

    table: Location
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def problem(self, message: str) -> UserError:
        return UserError(f"{self.table}, row {self.line}: {message}")

    def number(self, column: str) -> float | None:
        """With a decimal point or a decimal comma. None if the cell is empty."""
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
        """The heading of each wanted column that it has."""
        return {name: self.header[at] for name, at in _places(self.header, self.columns).items()}

    @property
    def unread(self) -> list[str]:
        """The headings of its other columns."""
        return [text.strip() for text in self.header if text not in self.headings.values()]

    def rows(self, *, also: Columns | None = None, max_rows: int = MAX_ROWS) -> Iterator[Row]:
        path, sheet, header = self.path, self.sheet, self.header
        too_long = UserError(f"{path} has more than {max_rows:,} rows, the limit. Split it.")
        if sheet.length - self.header_line > max_rows:
            raise too_long
        places = _places(header, {**self.columns, **(also or {})})
        for place in places.values():
            if list(map(heading_key, header)).count(heading_key(name := header[place])) > 1:
                raise UserError(f"{path} has two columns named {name!r}. Remove or rename one.")
        for line, cells in islice(enumerate(sheet.rows(), 1), self.header_line, None):
            if line - self.header_line > max_rows:
                raise too_long
            wanted = {name: cells[at].strip() for name, at in places.items() if at < len(cells)}
            if any(wanted.values()) and cells != header:
                row = Row(path, line, wanted)
                _check(row, sheet.separator, spills=any(map(str.strip, cells[len(header) :])))
                yield row


def find_table(path: Location, columns: Columns, *, required: Collection[str]) -> Table:
    """Its header is the first row that has every `required` column."""
    return Table(path, columns, *_find_header(path, columns, required))


def read_table(
    path: Location, columns: Columns, *, required: Collection[str], max_rows: int = MAX_ROWS
) -> Iterator[Row]:
    yield from find_table(path, columns, required=required).rows(max_rows=max_rows)


def _check(row: Row, separator: str, *, spills: bool) -> None:
    if separator and spills:
        raise row.problem(
            f"it has more cells than the header. Put quotes round a cell that holds {separator!r}."
        )
    for column, text in row.cells.items():
        if separator and "\n" in text and separator in text:
            raise row.problem('a quote (") opens here and swallows the next rows. Close it.')
        if text.startswith("#") and _FORMULA_ERROR.fullmatch(text):
            raise row.problem(f"{column} is {text}, a failed formula. Mend it.")


@lru_cache(1 << 12)
def heading_key(text: str) -> str:
    """Equal for "Start (s)" and "start_s"."""
    return re.sub(r"[\W_]", "", normalise_name(text))


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    headings = list(map(heading_key, header))
    found = {
        column: [
            headings.index(heading_key(name)) for name in names if heading_key(name) in headings
        ]
        for column, names in columns.items()
    }
    return {column: places[0] for column, places in found.items() if places}


def _find_header(
    path: Location, columns: Columns, required: Collection[str]
) -> tuple[Sheet, int, list[str]]:
    found: list[tuple[Sheet, int, list[str]]] = []
    for sheet in read_sheets(path):
        headers = (
            (sheet, line, cells)
            for line, cells in enumerate(islice(sheet.rows(), _HEADER_WITHIN), 1)
            if _places(cells, columns).keys() >= set(required)
        )
        found += islice(headers, 1)
    if not found:
        names = " and ".join(repr(columns[column][0]) for column in required)
        wanted = f"{names} column" if len(required) == 1 else f"header with all of {names}"
        raise UserError(f"{path} has no {wanted} in its first {_HEADER_WITHIN} rows. Add one.")
    if len(found) > 1 and found[0][0].name:
        sheets = " and ".join(repr(sheet.name) for sheet, _, _ in found)
        raise UserError(f"{path} has such a table on the sheets {sheets}. Keep only one.")
    return max(found, key=lambda candidate: (len(candidate[2]), -candidate[1]))
