"""The manifest layout: a table with a row per recording, or per stretch of one."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from hydrofleet.data.labels.columns import is_checked, matters, unread_remark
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
    """Paths count from the manifest. If it stands for a `folder`, what it omits is listed."""
    names_in = cache(_names_in)
    listing = Listing("manifest", path.parent)
    # Objects from a listing know their size and version, which saves a request for each.
    listed = {address_of(own): own for own in folder.recordings.values()} if folder else {}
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
    unread = [] if predicted else [*filter(matters, table.unread), *times.unread]
    # Channels that are counted from 0, or have names, would be misread.
    if not all(channel_of(text) or is_blank(text) for text in channels):
        listing.recordings[:] = [replace(item, channel=None) for item in listing.recordings]
        unread.append(table.headings["channel"])
    listing.flagged.extend(unread_remark(path, unread))
    _require_one_label(path, listing.recordings, lines)
    named = {address_of(recording.path) for recording in listing.recordings}
    listing.skipped.extend(
        Remark(str(own), f"not in {path.name}") for key, own in listed.items() if key not in named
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
    """The other rows lose their labels."""
    rows = []
    for row in table.rows(also=_PREDICTION_COLUMNS):
        cells = row.cells | ({} if is_checked(row["checked"]) else {"label": ""})
        # A passage's end counts in its last file.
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
    start, end = times.stretch(row)
    label, vessel, usv, event = (row[column] for column in ("label", "vessel", "usv", "event"))
    mmsi, nearby = "" if is_blank(row["mmsi"]) else row["mmsi"], tuple(row["nearby"].split())
    vessel = mmsi if is_blank(vessel) else vessel
    side, own_fold = (
        parse_split(row, "split"),
        "" if is_blank(row["fold"]) else normalise_name(row["fold"]),
    )
    channel = channel_of(row["channel"]) if row["channel"] else None
    known = label, vessel, usv, event, start, end, side, mmsi, nearby, own_fold
    return Recording(file, *known, convention=_naming(row), channel=channel)


def _naming(row: Row) -> NameConvention:
    try:
        return NameConvention(None if is_blank(row["zone"]) else parse_zone(row["zone"]))
    except UserError as error:
        raise row.problem(str(error)) from None


def _require_one_label(path: Location, recordings: list[Recording], lines: list[int]) -> None:
    """Two labels for the same seconds most often mean that the time columns went unrecognised."""
    reached: defaultdict[object, dict[str, tuple[float, int]]] = defaultdict(dict)
    for own, line in sorted(zip(recordings, lines, strict=True), key=lambda row: row[0].start):
        if is_unsure(own.label):
            continue
        label, end, others = (
            normalise_name(own.label),
            own.end or math.inf,
            reached[own.path, own.channel],
        )
        for other, (until, other_line) in others.items():
            if other != label and min(until, end) - own.start > _OVERLAP_SECONDS:
                raise UserError(
                    f"{path}, row {line}: row {other_line} gives the same seconds of "
                    f"{own.path.name} another label. Keep one, or part them with columns named "
                    "start and end."
                )
        others[label] = max(others.get(label, (0, 0)), (end, line))


def _as_on_disk(path: Location, names_in: Callable[[Path], dict[str, list[str]]]) -> Location:
    """Windows and macOS ignore letter case and how accents are encoded. Linux does not."""
    if not isinstance(path, Path) or is_file(path):
        return path
    found = Path(path.anchor)
    for part in path.relative_to(path.anchor).parts:
        alike = names_in(found).get(normalise_name(part), [])
        found /= alike[0] if len(alike) == 1 else part
    return found if is_file(found) else path


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for child in folder.iterdir():
            names.setdefault(normalise_name(child.name), []).append(child.name)
    except OSError:
        pass
    return names
