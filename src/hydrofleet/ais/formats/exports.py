"""Decoded AIS as providers export it. A new provider is one row of `EXPORTS`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hydrofleet.ais.logs import AisLog
from hydrofleet.ais.reports import REPORT, ReportBatch, parse_mmsi, station_kind
from hydrofleet.ais.ship_types import class_index
from hydrofleet.errors import UserError
from hydrofleet.tables.fixes import FixParser, convert
from hydrofleet.tables.table import Columns, heading_key
from hydrofleet.tables.tracks import POSITION
from hydrofleet.timestamps.parsing import DateOrder

REQUIRED = frozenset({"mmsi", "time", "lat", "lon"})
# The usual headings. They are enough for MarineCadastre, and for Spire's messages.
_COLUMNS: Columns = {
    **POSITION,
    "mmsi": ("mmsi",),
    "type": ("ship type", "vessel type", "ship and cargo type", "vessel type code", "type"),
    "sender": ("type of mobile", "msg type", "message type", "message id"),
}


@dataclass(frozen=True)
class Export:
    signature: str = ""  # a heading that identifies this provider
    columns: Columns = field(default_factory=dict)  # headings to prefer to the usual ones
    order: DateOrder | None = None
    units_per_degree: int = 1  # of positions that are whole numbers


EXPORTS = {
    "Danish Maritime Authority": Export("type of mobile", order="day-first"),
    "AISHub": Export("navstat", {"time": ("tstamp",)}, units_per_degree=600_000),
    "AISHub, selected columns": Export("tstamp", {"time": ("tstamp",)}, units_per_degree=600_000),
    "Spire, vessels": Export("position updated at", {"time": ("position updated at",)}),
    "Spire, web services": Export("ts pos utc", {"time": ("ts pos utc",)}),
    "Spire, web services with dates": Export("dt pos utc", {"time": ("dt pos utc",)}),
    "aisstream, flattened": Export(
        "MetaData.MMSI",
        {
            "mmsi": ("MetaData.MMSI",),
            "time": ("MetaData.time_utc",),
            "lat": ("MetaData.latitude",),
            "lon": ("MetaData.longitude",),
            "type": ("Message.ShipStaticData.Type",),
        },
    ),
}
# A format's reader yields tables of text with the columns above, each with its provider.
Tables = Iterator[tuple[Export, pa.Table]]


def find_columns(header: Sequence[str], source: str) -> tuple[Export, dict[str, int]]:
    """Returns the provider that uses this header, and the index of each known column."""
    headings = list(map(heading_key, header))
    matches = (export for export in EXPORTS.values() if heading_key(export.signature) in headings)
    export = next(matches, Export())
    indices = {}
    for column, usual in _COLUMNS.items():
        names = map(heading_key, (*export.columns.get(column, ()), *usual))
        if name := next((name for name in names if name in headings), ""):
            indices[column] = headings.index(name)
    for column, index in indices.items():
        if indices.keys() >= REQUIRED and headings.count(headings[index]) > 1:
            raise UserError(f"{source} has two columns named {column!r}. Remove or rename one.")
    return export, indices


def read_export(
    log: AisLog, read: Callable[[AisLog], Tables], order: DateOrder | None
) -> Iterator[ReportBatch]:
    parser = FixParser(log.name, order, lambda: (table for _, table in read(log)))
    for export, table in read(log):
        parser.order = export.order or parser.order
        bad_before = parser.bad
        mmsi = convert(table["mmsi"], parse_mmsi, np.int64)
        if (mmsi < 0).any():
            empty = (np.array(table["mmsi"]) == "") & (np.array(table["lat"]) == "")
            problem = "MMSI is {mmsi!r}. Export it with all its digits."
            parser.reject(table, (mmsi < 0) & ~empty, problem)
            table, mmsi = table.filter(mmsi >= 0), mmsi[mmsi >= 0]
        reports = np.zeros(len(table), REPORT)
        reports["mmsi"] = mmsi
        reports["time"], reports["lat"], reports["lon"] = parser.parse(
            table, export.units_per_degree
        )
        if "type" in table.column_names:
            reports["ship_class"] = convert(table["type"], class_index, np.int8)
        if "sender" in table.column_names:
            reports["sender"] = convert(table["sender"], station_kind, np.int8)
        yield ReportBatch(reports, parser.bad - bad_before)
    parser.finish()
