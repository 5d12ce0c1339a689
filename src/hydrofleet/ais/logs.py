"""Telling a log's format. A new one is a reader in `formats/`, and a row of `_FORMATS`."""

from collections.abc import Iterator

from hydrofleet.ais.files import AisLog
from hydrofleet.ais.formats import exports, nmea, records, tables
from hydrofleet.ais.reports import ReportBatch
from hydrofleet.timestamps.parsing import DateOrder

# How an export starts, and what then reads its rows.
_FORMATS = (
    (tables.PARQUET, tables.read_parquet),
    (tables.WORKBOOK, tables.read_workbook),
    (records.JSON, records.read_json),
    (records.XML, records.read_xml),
)


def read_log(log: AisLog, order: DateOrder | None) -> Iterator[ReportBatch]:
    # An export may quote each raw sentence too, but only its columns say which time is which.
    for start, read in _FORMATS:
        if start.match(log.head):
            return exports.read_export(log, read, order)
    if nmea.SENTENCE.search(log.head.replace("\0", "")) and not tables.csv_headers(log):
        return nmea.read_nmea(log)
    return exports.read_export(log, tables.read_csv, order)
