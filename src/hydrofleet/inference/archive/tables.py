"""Windows or passages as one table: CSV, Parquet, a Raven selection table or Audacity labels."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_ANSWER: Columns = {"start_utc": datetime, "end_utc": datetime, "label": str, "confidence": float}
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
    ",".join(_PLACE | _ANSWER)
    + r',(end_path,seconds|novelty(,score_[^,]+|,"score_[^"]+")+)(,simulated)?'
)
_UNQUOTED: dict[str, Any] = {"quoting": csv.QUOTE_NONE, "quotechar": None}


def format_of(path: Location, asked: str | None) -> str:
    if path.suffix.lower() in MEDIA_SUFFIXES:
        raise UserError(f"{path} is the name of a recording. Give the table another.")
    if asked:
        return asked
    for ending, name in _ENDINGS.items():
        if path.name.lower().endswith(ending):
            return name
    raise UserError(
        f"{path} names no format. End it in .csv, .parquet, .selections.txt for Raven or .txt for "
        "Audacity, or add --format."
    )


def row_of(span: Detection, metadata: BundleMetadata) -> Row:
    """A passage's `start` counts in `path`, and its `end` in `end_path`."""
    start, end, heard = span.start, span.end, span.heard
    row = {
        "path": start.file.name,
        "start": round(start.seconds, 3),
        "end": round(end.seconds, 3),
        "start_utc": start.utc,
        "end_utc": end.utc,
        "label": span.label,
        "confidence": span.confidence and round(span.confidence, 4),
    }
    if heard:
        scores = zip(metadata.classes, heard.scores.tolist(), strict=True)
        row |= {"novelty": round(heard.novelty, 3)}
        row |= {f"score_{name}": round(own, 6) for name, own in scores}
    else:
        row |= {"end_path": end.file.name, "seconds": round(end.joined - start.joined, 3)}
    return row | ({"simulated": True} if metadata.simulated else {})


def utc_text(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace(".000", "").replace("+00:00", "Z")


def write_table(
    spans: Iterable[Detection],
    metadata: BundleMetadata,
    path: Location,
    kind: str,
    *,
    passages: bool,
) -> None:
    """The file appears when it is whole, and never in the place of people's work."""
    own: Columns = {"end_path": str, "seconds": float}
    if not passages:
        own = {"novelty": float} | {f"score_{name}": float for name in metadata.classes}
    columns = _PLACE | _ANSWER | own | ({"simulated": bool} if metadata.simulated else {})
    with replacing_output(path, is_unchecked_table) as partial:
        if kind == "parquet":
            _parquet((row_of(span, metadata) for span in spans), columns, partial)
        else:
            lines, separator = _TEXTS[kind]
            write_lines(lines(spans, metadata, columns), partial, separator)


def is_unchecked_table(path: Location) -> bool:
    """Whether it has just the columns that `write_table` gives it, and no row is checked."""
    import pyarrow as pa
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
    # Excel takes a CSV without the mark for Windows-1252. Raven and Audacity know no quotes.
    encoding, quoting = ("utf-8-sig", {}) if separator == "," else ("utf-8", _UNQUOTED)
    with path.open("w", newline="", encoding=encoding) as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n", **quoting)
        writer.writerows(map(_cell, line) for line in lines)


def raven_line(number: int, channel: int, start: float, end: float, *rest: Any) -> Sequence[Any]:
    """A selection of the whole band, under `RAVEN_HEADER`."""
    return number, "Spectrogram 1", channel, f"{start:.3f}", f"{end:.3f}", 0.0, RATE / 2, *rest


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return utc_text(value)
    return as_text(value) if isinstance(value, str) else value


def _csv(
    spans: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    yield list(columns)
    for span in spans:
        yield list(map(row_of(span, metadata).get, columns))


def _raven(
    spans: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    """A row for each file of a passage. `run` takes none for a label while it is not checked."""
    yield _RAVEN_PREDICTIONS
    parts = ((span, *part) for span in spans for part in span.by_file())
    for number, (span, start, end) in enumerate(parts, 1):
        where = start.file.path.name, address_of(start.file.path), round(start.seconds, 3)
        answer = span.label, span.confidence and round(span.confidence, 4), "no"
        yield raven_line(number, metadata.channel, start.joined, end, *where, *answer)


def _audacity(
    spans: Iterable[Detection], metadata: BundleMetadata, columns: Columns
) -> Iterator[Sequence[Any]]:
    return ((f"{own.start.joined:.3f}", f"{own.end.joined:.3f}", own.label) for own in spans)


def _parquet(rows: Iterable[Row], columns: Columns, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema(
        {name: types.get(kind, pa.timestamp("ms", "UTC")) for name, kind in columns.items()}
    )
    with pq.ParquetWriter(path, schema) as writer:
        for some in batched(rows, 4_096):
            for row in some:  # A file's name need not be valid text.
                row |= {name: printable(row[name]) for name in row.keys() & {"path", "end_path"}}
            writer.write_table(pa.Table.from_pylist(some, schema))


_Lines = Callable[[Iterable[Detection], BundleMetadata, Columns], Iterator[Sequence[Any]]]
_TEXTS: dict[str, tuple[_Lines, str]] = {
    "csv": (_csv, ","),
    "raven": (_raven, "\t"),
    "audacity": (_audacity, "\t"),
}
