"""Exports that are records: JSON, one document or one a line, and AISHub's XML."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import batched
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from hydrofleet.ais.formats.exports import Export, Tables, find_columns
from hydrofleet.ais.logs import MAX_LINE, AisLog
from hydrofleet.errors import UserError
from hydrofleet.tables.fixes import text_table

JSON = re.compile(r'[\[\s]*\{.*"mmsi"', re.DOTALL | re.IGNORECASE)
XML = re.compile(r"\s*<.*MMSI=", re.DOTALL)
_JSON_LINES = re.compile(r"^\[?\{.*\}\]*$\s*^\[?\{", re.MULTILINE)
_COLUMNS = "mmsi", "time", "lat", "lon", "type", "sender"
_BATCH_ROWS = 20_000
_UNREADABLE = {"mmsi": "(not JSON)"}

Record = Mapping[str, Any]


def read_json(log: AisLog) -> Tables:
    return _tables(log, (record for value in _json_values(log) for record in _records(value)))


def read_xml(log: AisLog) -> Tables:
    return _tables(log, _xml_records(log))


def _json_values(log: AisLog) -> Iterator[Any]:
    if _JSON_LINES.search(log.head) or "\n" not in log.head:
        yield from _json_lines(log)
        return
    with log.open_text() as text:
        try:
            yield json.loads(text.read(MAX_LINE))
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{log.name} is not JSON of up to {MAX_LINE:,} characters ({error}). "
                "Save it with one record a line."
            ) from None


def _json_lines(log: AisLog) -> Iterator[Any]:
    parsed = False
    for block in log.blocks():
        for line in filter(str.strip, block.split("\n")):
            try:
                yield json.loads(line)
                parsed = True
            except (ValueError, RecursionError):
                yield _UNREADABLE
    if not parsed:
        raise UserError(f"{log.name} is not whole JSON. Save each response on a line of its own.")


def _records(value: Any) -> Iterator[Record]:
    """Yield the objects that have an MMSI, however deeply they are nested."""
    match value:
        case {"MetaData": dict(meta), "Message": dict(messages)}:
            for kind, body in messages.items():
                if isinstance(body, dict):
                    yield _aisstream(meta, kind, body)
        # Spire's GraphQL
        case {"staticData": dict(static), "lastPositionUpdate": dict(position)}:
            yield static | position
        case {"mmsi": _} | {"MMSI": _}:
            yield value
        case dict() | list():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from _records(inner)


def _aisstream(meta: Record, kind: str, body: Record) -> Record:
    """Except in a position report, the position in `meta` is only the last one known."""
    part_b = body.get("ReportB")
    return {
        "mmsi": meta.get("MMSI"),
        "time": meta.get("time_utc"),
        "lat": body.get("Latitude", meta.get("latitude") if "Position" in kind else None),
        "lon": body.get("Longitude", meta.get("longitude") if "Position" in kind else None),
        "type": part_b.get("ShipType") if isinstance(part_b, dict) else body.get("Type"),
        "message type": "virtual" if body.get("VirtualAtoN") else kind,
    }


def _xml_records(log: AisLog) -> Iterator[Record]:
    with log.open() as stream:
        try:
            for _, element in ElementTree.iterparse(stream):
                yield from _records(dict(element.attrib))
                element.clear()
        except (ElementTree.ParseError, DefusedXmlException) as error:
            raise UserError(f"{log.name} is not readable XML ({error}).") from None


def _tables(log: AisLog, records: Iterable[Record]) -> Tables:
    """Gather records into tables. Errors give a record's number as its row."""
    for batch in batched(enumerate(records, 1), _BATCH_ROWS, strict=False):
        export, numbers, rows = Export(), [], []
        for number, record in batch:
            provider, keys = _keys(tuple(record), log.name)
            export = provider if provider.signature else export
            numbers.append(number)
            rows.append(["" if (cell := record.get(key)) is None else str(cell) for key in keys])
        columns = zip(*rows, strict=True)
        yield export, text_table(dict(zip(_COLUMNS, columns, strict=True)), numbers)


@lru_cache(256)
def _keys(header: tuple[str, ...], source: str) -> tuple[Export, list[str]]:
    """Returns the provider, and the key for each of `_COLUMNS`, of records with these keys."""
    export, indices = find_columns(header, source)
    return export, [header[indices[column]] if column in indices else "" for column in _COLUMNS]
