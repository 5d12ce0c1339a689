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

from hydrofleet.ais.formats.exports import REQUIRED, Export, Tables, find_columns
from hydrofleet.ais.logs import AisLog, NotAis
from hydrofleet.errors import UserError
from hydrofleet.tables.fixes import text_table
from hydrofleet.tables.sheets import read_sheets

PARQUET = re.compile("PAR1")
WORKBOOK = re.compile("PK\x03\x04")
_MAX_HEADER_ROW = 50
_BATCH_ROWS = 50_000


class _Header(NamedTuple):
    line: int
    cells: Sequence[str]
    export: Export
    indices: Mapping[str, int]


def csv_headers(log: AisLog) -> dict[str, _Header]:
    """The log's header, by each separator that splits a line into one."""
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
        heading = header.cells[header.indices["mmsi"]].strip()
        yield header.export, table.filter(pc.not_equal(table["mmsi"], heading))
        line += count


def read_parquet(log: AisLog) -> Tables:
    with log.open() as stream:
        try:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            if not (header := _find_header(log, [file.schema_arrow.names])):
                raise _no_header()
            names = {column: header.cells[index] for column, index in header.indices.items()}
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
    for line, cells in enumerate(islice(rows, _MAX_HEADER_ROW), 1):
        export, indices = find_columns(cells, log.name)
        if indices.keys() >= REQUIRED:
            return _Header(line, cells, export, indices)
    return None


def _no_header() -> NotAis:
    return NotAis(
        f"it has no AIS sentences, and no 'mmsi', 'time', 'lat' and 'lon' columns in its first "
        f"{_MAX_HEADER_ROW} rows"
    )


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Parse each line alone, so that a stray quote in a ship's name spoils no later row."""
    for line in lines:
        line = line[: csv.field_size_limit()]
        if '"' in line:
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(separator)


def _regular_block(
    block: str, count: int, separator: str, header: _Header, line: int
) -> pa.Table | None:
    """Parse a block quickly with Arrow. Returns None unless all `count` lines are full rows."""
    names = {column: str(index) for column, index in header.indices.items()}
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
    width, lines, padded = len(header.cells), [], []
    for line, cells in rows:
        cells += [""] * (width - len(cells))
        if any(map(str.strip, cells[width:])):
            _blank_shifted(cells, header)
        lines.append(line)
        padded.append(cells)
    columns = {column: [row[index] for row in padded] for column, index in header.indices.items()}
    return text_table(columns, lines)


def _blank_shifted(cells: list[str], header: _Header) -> None:
    """Blank the cells that an extra separator, such as a comma in a ship's name, may have shifted.

    The row still shows a ship, so its position is kept if both numbers have decimal points.
    Otherwise decimal commas may have caused the shift.
    """
    if "type" in header.indices:
        cells[header.indices["type"]] = ""
    lat, lon = header.indices["lat"], header.indices["lon"]
    if not ("." in cells[lat] and "." in cells[lon]):
        cells[lat] = cells[lon] = "(more cells than the header)"
