"""Detecting a log's format. A new format needs a reader here and a row of `_FORMATS`."""

from collections.abc import Iterator

from hydrofleet.ais.formats import exports, nmea, records, tables
from hydrofleet.ais.logs import AisLog
from hydrofleet.ais.reports import ReportBatch
from hydrofleet.timestamps.parsing import DateOrder

# Each row has a pattern for the start of a file, and the reader for such a file.
_FORMATS = (
    (tables.PARQUET, tables.read_parquet),
    (tables.WORKBOOK, tables.read_workbook),
    (records.JSON, records.read_json),
    (records.XML, records.read_xml),
)


def read_log(log: AisLog, order: DateOrder | None) -> Iterator[ReportBatch]:
    # Exports come first: one may quote raw sentences, but only its columns tell its times apart.
    for signature, read in _FORMATS:
        if signature.match(log.head):
            return exports.read_export(log, read, order)
    if nmea.SENTENCE.search(log.head.replace("\0", "")) and not tables.csv_headers(log):
        return nmea.read_nmea(log)
    return exports.read_export(log, tables.read_csv, order)
