"""Reading a manifest: a table with a row for each file, or for each segment of a file."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from hydrofleet.data.labels.columns import is_checked, seems_relevant, unread_remark
from hydrofleet.data.labels.manifest_times import TIME_COLUMNS, Times
from hydrofleet.data.labels.selection import channel_of
from hydrofleet.data.labels.unsure import is_unsure
from hydrofleet.data.recording import SPLIT_NAMES, Listing, Recording, Remark, Split
from hydrofleet.data.tree import Tree
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, address_of, is_file, locate
from hydrofleet.tables.table import Row, Table, find_table
from hydrofleet.timestamps.file_names import NameConvention
from hydrofleet.timestamps.zones import parse_zone
from hydrofleet.util.names import is_blank, normalise_name

_OVERLAP_SECONDS = 1
COLUMNS = {
    "path": ("path", "file path", "file", "file name"),
    "label": ("label", "class", "labels", "class name", "ship type", "vessel type"),
    "vessel": ("vessel", "vessel name", "vessel id", "ship", "ship name", "ship id"),
    **{name: (name, f"{name} id") for name in ("usv", "event")},
    "zone": ("time zone", "timezone"),
    **{name: (name,) for name in ("mmsi", "nearby", "split", "fold", "channel")},
    **TIME_COLUMNS,
}
_PREDICTION_COLUMNS = {name: (name,) for name in ("checked", "end_path")}


class OnlyPredictions(UserError):
    """A table from `predict` in which nobody has checked a row."""


def read_manifest(path: Location, folder: Tree | None) -> Listing:
    """Paths are relative to the manifest. Files of `folder` that it omits are listed as skipped."""
    names_in = cache(_names_in)
    listing = Listing("manifest", path.parent)
    # Objects from a listing know their size and version, which saves a request for each.
    listed = {address_of(file): file for file in folder.recordings.values()} if folder else {}
    table = find_table(path, COLUMNS, required=["path"])
    times, lines, channels = Times(table), [], set()
    predicted = _is_predicted(table)
    for row in _checked_predictions(table, listing) if predicted else table.rows():
        if not row["path"] or "\0" in row["path"]:
            raise row.problem("it has no path. Fill one in or delete the row.")
        file = _as_on_disk(locate(row["path"].replace("\\", "/"), path.parent), names_in)
        lines.append(row.line)
        channels.add(row["channel"])
        listing.recordings.append(_recording(row, listed.get(address_of(file), file), times))
    unread = [] if predicted else [*filter(seems_relevant, table.unread), *times.unread]
    # Channels that are counted from 0, or have names, would be misread.
    if not all(channel_of(text) or is_blank(text) for text in channels):
        listing.recordings[:] = [replace(item, channel=None) for item in listing.recordings]
        unread.append(table.headings["channel"])
    listing.flagged.extend(unread_remark(path, unread))
    _require_one_label(path, listing.recordings, lines)
    named = {address_of(recording.path) for recording in listing.recordings}
    listing.skipped.extend(
        Remark(str(file), f"not in {path.name}") for key, file in listed.items() if key not in named
    )
    return listing


def parse_split(row: Row, column: str) -> Split | None:
    if not is_blank(row[column]) and normalise_name(row[column]) not in SPLIT_NAMES:
        raise row.problem(
            f"{column} is {row[column]!r}. Use train, val or test, or leave it empty."
        )
    return SPLIT_NAMES.get(normalise_name(row[column]))


def _is_predicted(table: Table) -> bool:
    others = set(table.unread)
    return "confidence" in others and bool(others & {"novelty", "end_path"})


def _checked_predictions(table: Table, listing: Listing) -> list[Row]:
    """The rows of a table from `predict`. Only the rows that a person checked keep their labels."""
    rows = []
    for row in table.rows(also=_PREDICTION_COLUMNS):
        cells = row.cells | ({} if is_checked(row["checked"]) else {"label": ""})
        # A passage's end is measured from the start of its last file.
        if row["end_path"] not in ("", row["path"]):
            rows.append(replace(row, cells=cells | {"path": row["end_path"], "start": ""}))
            cells["end"] = ""
        rows.append(replace(row, cells=cells))
    remedy = "Put yes in a column named checked, in each row that a person has checked"
    checked = {is_checked(row["checked"]) for row in rows}
    if True not in checked:
        raise OnlyPredictions(f"{table.path} holds predictions, which are no labels. {remedy}.")
    if False in checked:
        listing.skipped.append(Remark(str(table.path), f"some rows are unchecked. {remedy}"))
    return rows


def _recording(row: Row, file: Location, times: Times) -> Recording:
    start, end = times.segment(row)
    mmsi = "" if is_blank(row["mmsi"]) else row["mmsi"]
    return Recording(
        file,
        label=row["label"],
        vessel=mmsi if is_blank(row["vessel"]) else row["vessel"],
        usv=row["usv"],
        event=row["event"],
        start=start,
        end=end,
        split=parse_split(row, "split"),
        mmsi=mmsi,
        nearby=tuple(row["nearby"].split()),
        fold="" if is_blank(row["fold"]) else normalise_name(row["fold"]),
        convention=_name_convention(row),
        channel=channel_of(row["channel"]),
    )


def _name_convention(row: Row) -> NameConvention:
    try:
        return NameConvention(None if is_blank(row["zone"]) else parse_zone(row["zone"]))
    except UserError as error:
        raise row.problem(str(error)) from None


def _require_one_label(path: Location, recordings: list[Recording], lines: list[int]) -> None:
    """Two labels for the same seconds most often mean that the time columns went unrecognised."""
    reached: defaultdict[object, dict[str, tuple[float, int]]] = defaultdict(dict)
    for recording, line in sorted(
        zip(recordings, lines, strict=True), key=lambda row: row[0].start
    ):
        if is_unsure(recording.label):
            continue
        label, end = normalise_name(recording.label), recording.end or math.inf
        others = reached[recording.path, recording.channel]
        for other, (until, other_line) in others.items():
            if other != label and min(until, end) - recording.start > _OVERLAP_SECONDS:
                raise UserError(
                    f"{path}, row {line}: row {other_line} gives the same seconds of "
                    f"{recording.path.name} another label. Keep one, or separate them with "
                    "columns named start and end."
                )
        others[label] = max(others.get(label, (0, 0)), (end, line))


def _as_on_disk(path: Location, names_in: Callable[[Path], dict[str, list[str]]]) -> Location:
    """Find a path that was typed on Windows or macOS, which ignore case and accents' encoding."""
    if not isinstance(path, Path) or is_file(path):
        return path
    actual = Path(path.anchor)
    for part in path.relative_to(path.anchor).parts:
        spellings = names_in(actual).get(normalise_name(part), [])
        actual /= spellings[0] if len(spellings) == 1 else part
    return actual if is_file(actual) else path


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for child in folder.iterdir():
            names.setdefault(normalise_name(child.name), []).append(child.name)
    return names
