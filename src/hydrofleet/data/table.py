"""Tables as spreadsheets save them: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from hydrofleet.data.recording import fold
from hydrofleet.errors import UserError

MAX_BYTES = 1 << 30
_HEADER_WITHIN = 50
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")


@dataclass(frozen=True)
class Row:
    """One row's cells by lower-case column name, and where a user finds it."""

    table: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def problem(self, message: str) -> UserError:
        return UserError(f"{self.table}, row {self.line}: {message}")


def read_table(path: Path, *, key: str, columns: Collection[str]) -> Iterator[Row]:
    """The non-empty rows under the header, which is the first row with a cell named `key`."""
    text = _text(path)
    try:
        separator, header_line, header = _find_header(path, text, key)
        for column in columns:
            if header.count(column) > 1:
                raise UserError(f"{path} has two columns named {column!r}. Remove or rename one.")
        rows = enumerate(_rows(text, separator), 1)
        for line, raw in islice(rows, header_line, None):
            cells = [cell.strip() for cell in raw]
            row = Row(path, line, dict(zip(header, cells, strict=False)))
            if any(cells[len(header) :]):
                raise row.problem(
                    f"it has more cells than the header. Put quotes round any cell that holds "
                    f"{separator!r}."
                )
            if any("\n" in row[column] and separator in row[column] for column in columns):
                raise row.problem('a quote (") opens here and swallows the next rows. Close it.')
            for column in columns:
                if _FORMULA_ERROR.fullmatch(row[column]):
                    raise row.problem(f"{column} is {row[column]}, a failed formula. Mend it.")
            if any(cells) and fold(row[key]) != key:
                yield row
    except csv.Error as error:
        raise UserError(f"{path} is not a readable table ({error}). Save it as CSV.") from None


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over 1 GiB, too large for a table.")
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1.1).best()
    if text is None:
        raise UserError(f"{path} is not a text table. Save it as CSV in UTF-8.")
    return str(text)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _find_header(path: Path, text: str, key: str) -> tuple[str, int, list[str]]:
    found = [
        (separator, line, header)
        for separator in "\t;|,"
        for line, cells in enumerate(islice(_rows(text[: 1 << 16], separator), _HEADER_WITHIN), 1)
        if key in (header := [fold(cell) for cell in cells])
    ]
    if not found:
        raise UserError(
            f"{path} has no {key!r} column in its first {_HEADER_WITHIN} rows. "
            "Add a header row that names one."
        )
    return max(found, key=lambda candidate: (len(candidate[2]), -candidate[1]))
