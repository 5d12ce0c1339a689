"""Raven's selection tables, whose columns of text are named by whoever fills them in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hydrofleet.data.labels.columns import is_checked, seems_relevant, unread_remark
from hydrofleet.data.labels.selection import Selection, selection_of
from hydrofleet.data.recording import Listing, Remark
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.tables.table import Row, Table, find_table, heading_key
from hydrofleet.util.names import is_blank, normalise_name

_COLUMNS = {
    "start": ("Begin Time (s)", "Begin Time"),
    "end": ("End Time (s)", "End Time"),
    "file": ("Begin File",),
    "path": ("Begin Path",),
    "end_file": ("End File", "End Path"),
    "offset": ("File Offset (s)", "File Offset"),
    "channel": ("Channel",),
    "vessel": ("Vessel", "Vessel name", "Vessel ID", "Ship", "Ship name"),
    "mmsi": ("MMSI",),
    "checked": ("Checked",),
}
# The labels are in the first of these ranks that has a filled column. A rank's columns are equal.
_LABELS = (
    ("Label", "Labels"),
    ("Class", "Ship type", "Vessel type", "Ship class", "Vessel class"),
    ("Annotation", "Annotations", "Type", "Species", "Common Name", "Category", "Sound type"),
    ("Tags", "Tag"),
)
_SELECTION_METHODS = {"", "manual", "auto", "automatic", "detector"}
# Raven's measurements have a unit, and `review` writes Guess and Confidence.
_NEVER_LABELS = re.compile(
    r"|selection|view|guess|confidence|(beg|begin|end) .*"
    r"|.*\((m?s|k?hz|db|u|bits|frames|samples|deg)\b.*\)"
)
_NOTES = re.compile(r"note|comment|remark|quality|analyst|annotator|observer|site|station")


def is_table(head: str) -> bool:
    return bool(re.search(r"begin.?time[\W_]*s(?![a-z])", head, re.IGNORECASE))


def read(path: Location, listing: Listing) -> Iterator[tuple[str, Selection]]:
    """Selections, each with the path of its audio if the table gives it."""
    table = find_table(path, _COLUMNS, required=["start", "end"])
    others = [name for name in table.unread if not _NEVER_LABELS.fullmatch(normalise_name(name))]
    # The keys are in brackets, so that a heading is never taken for one of _COLUMNS.
    rows = list(table.rows(also={_key(name): (name,) for name in others}))
    if len(set(map(_audio_path, rows))) > 1 and not all(row["offset"] for row in rows):
        raise UserError(f"{path} covers several files. Add Raven's File Offset (s) column.")
    checked = [row for row in rows if not row["checked"] or is_checked(row["checked"])]
    if unchecked := len(rows) - len(checked):
        listing.skipped.append(Remark(str(path), f"{unchecked:,} rows have no under Checked"))
    filled = [name for name in others if any(row[_key(name)] for row in rows)]
    labels = _label_columns(table, filled, rows)
    unread = [name for name in filled if name not in labels]
    # Without a column of labels, any other column may have been meant to hold them.
    listing.flagged.extend(
        unread_remark(path, filter(seems_relevant, unread) if labels else unread)
    )
    for row in checked:
        label = next(filter(None, (row[_key(name)] for name in labels)), "")
        vessel = row["mmsi"] if is_blank(row["vessel"]) else row["vessel"]
        # In a table over several files, times count from the start of the first.
        offset, start = row.number("offset"), row.number("start")
        shift = offset - start if offset is not None and start is not None else 0
        cells = row.cells | {"label": label, "vessel": vessel}
        yield _audio_path(row), selection_of(replace(row, cells=cells), shift)


def _key(heading: str) -> str:
    return f"[{heading}]"


def _audio_path(row: Row) -> str:
    path = row["path"].replace("\\", "/")
    # Begin Path may have been cut down to the folder.
    is_complete = normalise_name(path).endswith(normalise_name(row["file"]))
    return path if is_complete else f"{path}/{row['file']}"


def _label_columns(table: Table, filled: Sequence[str], rows: Sequence[Row]) -> list[str]:
    texts = {name: {normalise_name(row[_key(name)]) for row in rows} for name in filled}
    filled = [name for name in filled if texts[name] - _SELECTION_METHODS]
    for rank in _LABELS:
        if columns := [name for name in filled if heading_key(name) in map(heading_key, rank)]:
            for row in rows:
                if len({normalise_name(row[_key(name)]) for name in columns} - {""}) > 1:
                    cells = " and ".join(f"{name} is {row[_key(name)]!r}" for name in columns)
                    raise row.problem(f"{cells}. Rename the column of classes to Label.")
            return columns
    for name in filled:
        words = (text for text in texts[name] if not is_blank(text) and re.search(r"[^\W\d]", text))
        if any(words) and not _NOTES.search(normalise_name(name)):
            raise UserError(
                f"{table.path} has no column of labels, unless it is {name!r}. Rename that to "
                "Label if it holds the classes, and to Notes if it does not."
            )
    return []
