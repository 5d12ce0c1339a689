"""Reading the cells of a CSV, TSV, xlsx or Parquet file as text.

Each format's library is imported on first use, to keep start-up fast.
"""

import codecs
import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, read_file

MAX_BYTES = 1 << 30
MAX_COLUMNS = 1_000
_MERGED = re.compile(r'<mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(r'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # first, as it starts like UTF-16's
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a workbook's sheet by its name, or text with one separator."""

    rows: Callable[[], Rows]
    name: str = ""
    separator: str = ""
    length: int = 0  # in rows, where it is known without reading them


def read_sheets(path: Location) -> list[Sheet]:
    content = read_file(path, limit=MAX_BYTES)
    if content.startswith(b"PAR1"):
        return _parquet_sheets(path, content)
    if content.startswith(b"PK\x03\x04"):
        return _workbook_sheets(path, content)
    encoding = _encoding(path, content)
    length = content.count(b"\n")
    rows = partial(_text_rows, path, content, encoding)
    return [Sheet(partial(rows, separator), "", separator, length) for separator in "\t;|,"]


def read_lines(path: Location) -> list[str]:
    content = read_file(path, limit=MAX_BYTES)
    return content.decode(_encoding(path, content)).splitlines()


def read_head(path: Location) -> str:
    """A file's first few kilobytes, roughly decoded, for telling what kind of table it is."""
    try:
        with path.open("rb") as stream:
            head = stream.read(8_192).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    except OSError:
        return ""
    return unicodedata.normalize("NFKC", head).strip()


def unicode_encoding(start: bytes) -> str:
    """The codec that reads and drops the byte-order mark at a file's `start`, or else UTF-8."""
    encodings = (name for name, marks in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
    return next(encodings, "utf-8-sig")


def _encoding(path: Location, content: bytes) -> str:
    for encoding in _likely_encodings(content):
        with suppress(UnicodeDecodeError):
            if "\0" in content.decode(encoding)[:4_096]:
                break
            return encoding
    raise UserError(f"{path} is not text, xlsx or Parquet. Save it as CSV in UTF-8.")


def _likely_encodings(content: bytes) -> Iterator[str]:
    """Detection comes last, as it mistakes short Windows-1252 tables for other code pages."""
    yield from (unicode_encoding(content), "cp1252")
    import charset_normalizer

    if guess := charset_normalizer.from_bytes(content).best():
        yield guess.encoding


def _text_rows(path: Location, content: bytes, encoding: str, separator: str) -> Rows:
    text = io.TextIOWrapper(io.BytesIO(content), encoding)
    try:
        yield from csv.reader(text, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise UserError(
            f"{path} is not a readable table ({error}). Look for an open quote."
        ) from None


def _parquet_sheets(path: Location, content: bytes) -> list[Sheet]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rows() -> Rows:
        yield file.schema_arrow.names
        with _reporting_damage(path, "Parquet file", pa.ArrowException):
            for batch in file.iter_batches():
                columns = (map(_cell_text, column.to_pylist()) for column in batch.columns)
                yield from map(list, zip(*columns, strict=True))

    with _reporting_damage(path, "Parquet file", pa.ArrowException):
        file = pq.ParquetFile(io.BytesIO(content))
    return [Sheet(rows, length=file.metadata.num_rows)]


def _workbook_sheets(path: Location, content: bytes) -> list[Sheet]:
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import range_boundaries

    damage = zipfile.BadZipFile, zlib.error, KeyError, SyntaxError

    def rows(sheet: Any, merged: list[tuple[int, int, int, int]]) -> Rows:
        # The size that a sheet declares is often wrong, and would cut it short.
        sheet.reset_dimensions()
        merged_cells: dict[int, tuple[int, str]] = {}  # column: (last row, text)
        with _reporting_damage(path, "xlsx workbook", *damage):
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                cells = dict(enumerate(map(_cell_text, values[:MAX_COLUMNS]), 1))
                while merged and merged[-1][1] <= number:
                    column, _, _, last = merged.pop()
                    merged_cells[column] = last, cells.get(column, "")
                cells |= {
                    column: text for column, (last, text) in merged_cells.items() if number <= last
                }
                yield [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]

    def sheet_of(sheet: Any, part: str) -> Sheet:
        # In read-only mode, openpyxl shows merged cells and uncalculated formulas as empty.
        source = reader.archive.read(part).decode()
        if _UNCALCULATED.search(source):
            raise UserError(f"{path} has formulas without results. Open it, and save it again.")
        merged = [range_boundaries(cells) for cells in _MERGED.findall(source)]
        return Sheet(lambda: rows(sheet, sorted(merged, key=lambda box: -box[1])), sheet.title)

    with _reporting_damage(path, "xlsx workbook", *damage):
        reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
        if (unpacked := sum(item.file_size for item in reader.archive.infolist())) > MAX_BYTES:
            raise UserError(f"{path} unpacks to {unpacked:,} bytes. The limit is {MAX_BYTES:,}.")
        reader.read()
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return [sheet_of(sheet, parts[sheet.title]) for sheet in reader.wb.worksheets]


@contextmanager
def _reporting_damage(path: Location, kind: str, *errors: type[Exception]) -> Iterator[None]:
    errors += (OSError, ValueError)
    try:
        yield
    except errors:
        raise UserError(f"{path} is not a readable {kind}. Save it again, or as CSV.") from None


def _cell_text(value: Any) -> str:
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, date):
        return value.isoformat()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
