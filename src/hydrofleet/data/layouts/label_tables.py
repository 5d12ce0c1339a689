"""Raven selection tables and Audacity label tracks that lie beside the audio."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile
from pathlib import PurePosixPath, PureWindowsPath

from hydrofleet.clip import SECONDS
from hydrofleet.data.layouts.tree import Parts, Tree
from hydrofleet.data.recording import Listing, Recording, Remark, fold
from hydrofleet.data.tables.sheets import read_head, read_lines
from hydrofleet.data.tables.table import Row, read_table
from hydrofleet.errors import UserError
from hydrofleet.locations import Location

_LABELS = "Label", "Class", "Ship type", "Vessel type", "Type", "Annotation", "Species", "Tags"
_RAVEN = {
    "start": ("Begin Time (s)",),
    "end": ("End Time (s)",),
    "file": ("Begin File", "Begin Path"),
    "offset": ("File Offset (s)",),
    "vessel": ("Vessel", "Vessel name", "MMSI"),
    "checked": ("Checked",),
    **{name: (name,) for name in _LABELS},
}
_ENDING = re.compile(
    r"(\.table\.\d+)?(\.selections|[._ -](labels?|annotations?))?\.\w+$", re.IGNORECASE
)
_ROW = re.compile(r"([-\d][^\t]*\t[^\t]+|([^\t]*\t)?[\d.,]+)\t[^\t]")  # with a time in it
_TIME = re.compile(r"\d+(\.\d*)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Selection:
    start: float
    end: float
    label: str
    vessel: str = ""


def read_label_tables(tree: Tree, skipped: list[Remark]) -> dict[Parts, list[Selection]]:
    """Each audio file's selections. A table belongs to the file whose name its own begins with."""
    beside: defaultdict[Parts, list[Parts]] = defaultdict(list)
    for parts, path in tree.audio.items():
        for name in {fold(path.stem), fold(path.name)}:
            beside[*parts[:-1], name].append(parts)
            beside["/", name].append(parts)
    selections: defaultdict[Parts, list[Selection]] = defaultdict(list)
    for parts, table in tree.files.items():
        if not table.name.lower().endswith((".txt", ".csv", ".tsv", ".selections.xlsx")):
            continue
        orphans = set()
        for file, selection in _read(table, skipped):
            name = file or _ENDING.sub("", table.name)
            # Tables are often kept in a folder of their own, where only the name can tell.
            anywhere = beside["/", fold(name)]
            owners = beside[*parts[:-1], fold(name)] or (anywhere if len(anywhere) == 1 else [])
            for owner in owners:
                selections[owner].append(selection)
            if not owners:
                orphans.add(name)
        skipped += [
            Remark(str(table), f"labels {name!r}, which is no one file here. Name it for its audio")
            for name in sorted(orphans)
        ]
    return dict(selections)


def stretches(
    whole: Recording, table: Sequence[Selection], seconds: float, listing: Listing
) -> Iterator[Recording]:
    """The file cut at its selections. What none covers, or two label differently, is unlabelled."""
    changes: defaultdict[float, Counter[tuple[str, str]]] = defaultdict(Counter)
    for own in dict.fromkeys(table):
        if own.end == own.start or own.start >= seconds:
            kind = "a point in time" if own.end == own.start else "past the end"
            listing.skipped.append(
                Remark(str(whole.path), f"the label at {own.start:g} s is {kind}")
            )
        else:
            if own.end > seconds + SECONDS:
                reason = f"the label at {own.start:g} s runs on past this file, and stops with it"
                listing.flagged.append(Remark(str(whole.path), reason))
            changes[own.start][own.label, own.vessel] += 1
            changes[min(own.end, seconds)][own.label, own.vessel] -= 1
    active: Counter[tuple[str, str]] = Counter()
    pieces = []
    for start, end in pairwise(sorted({0.0, seconds, *changes})):
        active += changes[start]
        agreed = len({(fold(label), fold(vessel)) for label, vessel in active}) == 1
        if active and not agreed:
            reason = f"labels disagree from {start:g} to {end:g} s, which is left unlabelled"
            listing.flagged.append(Remark(str(whole.path), reason))
        pieces.append((min(active) if agreed else ("", ""), start, end))
    for _, run in groupby(pieces, key=lambda piece: tuple(map(fold, piece[0]))):
        joined = list(run)
        ((label, vessel), start, _), end = joined[0], joined[-1][2]
        if label or end - start >= min(SECONDS, seconds):
            yield replace(whole, label=label, vessel=vessel, start=start, end=end)


def _read(table: Location, skipped: list[Remark]) -> Iterator[tuple[str, Selection]]:
    """Selections, each with the file that it names, if any. Other text files hold none."""
    head = read_head(table)
    if "begin time (s)" in head.lower() or table.suffix.lower() == ".xlsx":
        rows = list(read_table(table, _RAVEN, required=["start", "end"]))
        if len({row["file"] for row in rows}) > 1 and not all(row["offset"] for row in rows):
            raise UserError(f"{table} covers several files. Add Raven's File Offset (s) column.")
        checked = [row for row in rows if fold(row["checked"]) != "no"]
        if unchecked := len(rows) - len(checked):
            skipped.append(Remark(str(table), f"{unchecked:,} rows have no under Checked"))
        column = next((name for name in _LABELS if any(row[name] for row in rows)), "")
        yield from (
            _raven(replace(row, cells=row.cells | {"label": row[column]})) for row in checked
        )
    elif table.suffix.lower() == ".txt" and (title := _audacity_title(head)) is not None:
        lines = [(number, line) for number, line in enumerate(read_lines(table), 1) if line.strip()]
        for number, line in lines[title:]:
            # A line that starts with a backslash holds the frequencies of the label above it.
            if (cells := _cells(line)) and cells[0] != "\\":
                row = dict(zip(("start", "end", "label"), cells, strict=False))
                yield "", _selection(Row(table, number, row), 0)


def _cells(line: str) -> list[str]:
    """Audacity writes tabs. People type spaces, and spreadsheets save their own separators."""
    line = line.replace('"', "").strip()
    separator = next((own for own in "\t;" if own in line), None)
    if not separator and re.match(r"[\d.]+, ?[\d.]+(,|$)", line):
        separator = ","
    cells = [cell.strip() for cell in line.split(separator, 2)]
    return cells if any(cells) else []


def _audacity_title(head: str) -> int | None:
    """How many lines come before the first label. None if there is no label."""
    lines = [line for line in head.splitlines() if line.strip()][:10]
    for number, line in enumerate(lines):
        start, end, name = (*(cell.replace(",", ".") for cell in _cells(line)), "", "", "")[:3]
        # A sensor's log has more numbers, a clock that no recording is as long as, or headings.
        if _TIME.fullmatch(start) and _TIME.fullmatch(end):
            named = bool(name) and not re.fullmatch(
                r"[-\d.]{3,}([\s;].*)?|\d+[\s;][-\d.\s;]+", name
            )
            fits = float(start) <= float(end) < 1e7 and (named or not (name or number))
            # A label with a mistyped time is no title.
            titles = takewhile(lambda own: not _ROW.match(own), lines[:number])
            return len(list(titles)) if fits else None
    return None


def _raven(row: Row) -> tuple[str, Selection]:
    file = PurePosixPath(PureWindowsPath(row["file"]).as_posix()).name
    # In a table over several files, times count from the start of the first.
    offset, start = row.number("offset"), row.number("start")
    return file, _selection(row, offset - start if offset is not None and start is not None else 0)


def _selection(row: Row, shift: float) -> Selection:
    start, end = row.number("start"), row.number("end")
    if start is None or end is None or end < start:
        raise row.problem("a selection needs a start and an end after it, in seconds.")
    return Selection(
        max(0.0, round(start + shift, 6)),
        round(end + shift, 6),
        row["label"].strip(),
        row["vessel"],
    )
