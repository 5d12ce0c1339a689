"""Writing windows or passages as CSV, Parquet, a Raven selection table or Audacity labels."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Any

from hydrofleet.bundle.metadata import BundleMetadata
from hydrofleet.config.clip import RATE
from hydrofleet.config.modality import MEDIA_SUFFIXES
from hydrofleet.errors import UserError
from hydrofleet.inference.archive.timeline import Detection
from hydrofleet.storage.locations import Location, address_of
from hydrofleet.storage.outputs import replacing_output
from hydrofleet.storage.writing import as_text
from hydrofleet.tables.sheets import read_lines
from hydrofleet.util.names import printable

Row = dict[str, Any]
Columns = dict[str, type]

_ENDINGS = {".csv": "csv", ".parquet": "parquet", ".selections.txt": "raven", ".txt": "audacity"}
_PLACE: Columns = {"path": str, "start": float, "end": float}
_RESULT: Columns = {"start_utc": datetime, "end_utc": datetime, "label": str, "confidence": float}
RAVEN_HEADER = (
    "Selection",
    "View",
    "Channel",
    "Begin Time (s)",
    "End Time (s)",
    "Low Freq (Hz)",
    "High Freq (Hz)",
)
_RAVEN_PREDICTIONS = (
    *RAVEN_HEADER,
    "Begin File",
    "Begin Path",
    "File Offset (s)",
    "Annotation",
    "Confidence",
    "Checked",
)
_HEADER = re.compile(
    ",".join(_PLACE | _RESULT)
    + r',(end_path,seconds|novelty(,score_[^,]+|,"score_[^"]+")+)(,simulated)?'
)
_UNQUOTED: dict[str, Any] = {"quoting": csv.QUOTE_NONE, "quotechar": None}


def format_of(path: Location, requested: str | None) -> str:
    if path.suffix.lower() in MEDIA_SUFFIXES:
        raise UserError(f"{path} is the name of a recording. Give the table another name.")
    if requested:
        return requested
    for ending, name in _ENDINGS.items():
        if path.name.lower().endswith(ending):
            return name
    raise UserError(
        f"{path} names no format. End it in .csv, .parquet, .selections.txt for Raven or .txt for "
        "Audacity, or add --format."
    )


def row_of(detection: Detection, metadata: BundleMetadata) -> Row:
    """In a passage's row, `start` is seconds into `path` and `end` is seconds into `end_path`."""
    start, end, prediction = detection.start, detection.end, detection.prediction
    row = {
        "path": start.file.name,
        "start": round(start.seconds, 3),
        "end": round(end.seconds, 3),
        "start_utc": start.utc,
        "end_utc": end.utc,
        "label": detection.label,
        "confidence": detection.confidence and round(detection.confidence, 4),
    }
    if prediction:
        scores = zip(metadata.classes, prediction.scores.tolist(), strict=True)
        row |= {"novelty": round(prediction.novelty, 3)}
        row |= {f"score_{name}": round(score, 6) for name, score in scores}
    else:
        row |= {"end_path": end.file.name, "seconds": round(end.elapsed - start.elapsed, 3)}
    return row | ({"simulated": True} if metadata.simulated else {})


def utc_text(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace(".000", "").replace("+00:00", "Z")


def write_table(
    detections: Iterable[Detection],
    metadata: BundleMetadata,
    path: Location,
    kind: str,
    *,
    passages: bool,
) -> None:
    """Write the table atomically, and never over a file that someone has edited."""
    extra: Columns = {"end_path": str, "seconds": float}
    if not passages:
        extra = {"novelty": float} | {f"score_{name}": float for name in metadata.classes}
    columns = _PLACE | _RESULT | extra | ({"simulated": bool} if metadata.simulated else {})
    with replacing_output(path, is_unchecked_table) as partial:
        if kind == "parquet":
            _parquet((row_of(detection, metadata) for detection in detections), columns, partial)
        else:
            lines, separator = _TEXT_FORMATS[kind]
            write_lines(lines(detections, metadata, columns), partial, separator)


def is_unchecked_table(path: Location) -> bool:
    """Whether the file has exactly the columns of `write_table`, and no row is marked checked."""
    import pyarrow as pa  # slow to import, and most predictions write no table
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        start = stream.read(1 << 16)
        if start.startswith(b"PAR1"):
            try:
                return bool(_HEADER.fullmatch(",".join(pq.read_schema(stream).names)))
            except (pa.ArrowException, OSError):
                return False
    header = start.decode("utf-8-sig", "replace").partition("\n")[0]
    if header == "\t".join(_RAVEN_PREDICTIONS):
        return all(line.endswith("\tno") for line in read_lines(path)[1:])
    return bool(_HEADER.fullmatch(header))


def write_lines(lines: Iterable[Sequence[Any]], path: Path, separator: str) -> None:
    # Excel needs the byte order mark to read UTF-8. Raven and Audacity do not parse quotes.
    encoding, quoting = ("utf-8-sig", {}) if separator == "," else ("utf-8", _UNQUOTED)
    with path.open("w", newline="", encoding=encoding) as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n", **quoting)
        writer.writerows(map(_cell, line) for line in lines)


def raven_line(number: int, channel: int, start: float, end: float, *rest: Any) -> Sequence[Any]:
    """Return the cells under `RAVEN_HEADER` for a selection that covers all frequencies."""
    return number, "Spectrogram 1", channel, f"{start:.3f}", f"{end:.3f}", 0.0, RATE / 2, *rest


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return utc_text(value)
    return as_text(value) if isinstance(value, str) else value


def _csv(
    detections: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    yield list(columns)
    for detection in detections:
        yield list(map(row_of(detection, metadata).get, columns))


def _raven(
    detections: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    """Yield a row for each file of a passage. `run` ignores a row until it is marked checked."""
    yield _RAVEN_PREDICTIONS
    parts = ((detection, *part) for detection in detections for part in detection.by_file())
    for number, (detection, start, end) in enumerate(parts, 1):
        where = start.file.path.name, address_of(start.file.path), round(start.seconds, 3)
        result = detection.label, detection.confidence and round(detection.confidence, 4), "no"
        yield raven_line(number, metadata.channel, start.elapsed, end, *where, *result)


def _audacity(
    detections: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    return ((f"{row.start.elapsed:.3f}", f"{row.end.elapsed:.3f}", row.label) for row in detections)


def _parquet(rows: Iterable[Row], columns: Columns, path: Path) -> None:
    import pyarrow as pa  # slow to import, and only Parquet needs it
    import pyarrow.parquet as pq

    types = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema(
        {name: types.get(kind, pa.timestamp("ms", "UTC")) for name, kind in columns.items()}
    )
    with pq.ParquetWriter(path, schema) as writer:
        for row_group in batched(rows, 4_096):
            for row in row_group:  # A file's name need not be valid text.
                row |= {name: printable(row[name]) for name in row.keys() & {"path", "end_path"}}
            writer.write_table(pa.Table.from_pylist(row_group, schema))


_TEXT_FORMATS = {"csv": (_csv, ","), "raven": (_raven, "\t"), "audacity": (_audacity, "\t")}
