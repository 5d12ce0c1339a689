"""Exports that are tables: CSV, Parquet and xlsx."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from hydrofleet.ais.files import AisLog, NotAis
from hydrofleet.ais.formats.exports import REQUIRED, Export, Tables, find_columns
from hydrofleet.errors import UserError
from hydrofleet.tables.fixes import text_table
from hydrofleet.tables.sheets import read_sheets

PARQUET = re.compile("PAR1")
WORKBOOK = re.compile("PK\x03\x04")
_HEADER_WITHIN = 50
_BATCH_ROWS = 50_000


class _Header(NamedTuple):
    line: int
    cells: Sequence[str]
    export: Export
    places: Mapping[str, int]


def csv_headers(log: AisLog) -> dict[str, _Header]:
    """The header that each separator finds."""
    lines = log.head.split("\n")
    return {
        separator: header
        for separator in ",;\t|"
        if (header := _find_header(log, _split(lines, separator)))
    }


def read_csv(log: AisLog) -> Tables:
    if not (headers := csv_headers(log)):
        raise _no_header()
    separator, header = max(headers.items(), key=lambda item: len(item[1].cells))
    line = header.line + 1
    for block in log.blocks(skip_lines=header.line):
        count = block.count("\n") + 1
        table = _regular_block(block, count, separator, header, line)
        if table is None:
            table = _ragged_rows(enumerate(_split(block.split("\n"), separator), line), header)
        # Files that were joined end to end repeat their header.
        heading = header.cells[header.places["mmsi"]].strip()
        yield header.export, table.filter(pc.not_equal(table["mmsi"], heading))
        line += count


def read_parquet(log: AisLog) -> Tables:
    with log.open() as stream:
        try:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            if not (header := _find_header(log, [file.schema_arrow.names])):
                raise _no_header()
            names = {column: header.cells[place] for column, place in header.places.items()}
            line = 2
            for batch in file.iter_batches(_BATCH_ROWS, columns=list(names.values())):
                cells = {column: batch[name] for column, name in names.items()}
                yield header.export, text_table(cells, line + np.arange(len(batch)))
                line += len(batch)
        except pa.ArrowException:
            raise UserError(f"{log.name} is not a readable Parquet file.") from None


def read_workbook(log: AisLog) -> Tables:
    if log.name != str(log.path):
        raise UserError(f"{log.name} is a workbook or an archive in an archive. Unpack it.")
    headers = [(sheet, _find_header(log, sheet.rows())) for sheet in read_sheets(log.path)]
    if not any(header for _, header in headers):
        raise _no_header()
    for sheet, header in headers:
        if header:
            rows = islice(enumerate(sheet.rows(), 1), header.line, None)
            for batch in batched(rows, _BATCH_ROWS, strict=False):
                yield header.export, _ragged_rows(batch, header)


def _find_header(log: AisLog, rows: Iterable[Sequence[str]]) -> _Header | None:
    for line, cells in enumerate(islice(rows, _HEADER_WITHIN), 1):
        export, places = find_columns(cells, log.name)
        if places.keys() >= REQUIRED:
            return _Header(line, cells, export, places)
    return None


def _no_header() -> NotAis:
    return NotAis(
        f"it has no AIS sentences, and no 'mmsi', 'time', 'lat' and 'lon' columns in its first "
        f"{_HEADER_WITHIN} rows"
    )


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Each line alone, so that a quote in a ship's name cannot swallow the next ships."""
    for line in lines:
        line = line[: csv.field_size_limit()]
        if '"' in line:
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(separator)


def _regular_block(
    block: str, count: int, separator: str, header: _Header, line: int
) -> pa.Table | None:
    """The fast way, for a block in which each of the `count` lines is a full row."""
    names = {column: str(place) for column, place in header.places.items()}
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(len(header.cells))))),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                include_columns=list(names.values()),
                column_types=dict.fromkeys(names.values(), pa.string()),
            ),
        )
        if len(table) == count and f'{separator} "' not in block:
            cells = {column: table[name] for column, name in names.items()}
            return text_table(cells, line + np.arange(count))
    return None


def _ragged_rows(rows: Iterable[tuple[int, list[str]]], header: _Header) -> pa.Table:
    width, lines, kept = len(header.cells), [], []
    for line, cells in rows:
        cells += [""] * (width - len(cells))
        if any(map(str.strip, cells[width:])):
            _blank_shifted(cells, header)
        lines.append(line)
        kept.append(cells)
    return text_table(
        {column: [cells[at] for cells in kept] for column, at in header.places.items()}, lines
    )


def _blank_shifted(cells: list[str], header: _Header) -> None:
    """A comma in a ship's name shifts its type, but it is still a ship and no empty sea.

    Its position is kept if both numbers have decimals. Otherwise a decimal comma may be the cause.
    """
    if "type" in header.places:
        cells[header.places["type"]] = ""
    lat, lon = header.places["lat"], header.places["lon"]
    if not ("." in cells[lat] and "." in cells[lon]):
        cells[lat] = cells[lon] = "(more cells than the header)"
