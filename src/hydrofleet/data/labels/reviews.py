"""Applying the labels from rounds of `review` to the recordings that the excerpts came from.

A labelled segment so keeps its group and split, and every USV's recording of it gets the label.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.labels.class_names import is_typo
from hydrofleet.data.labels.label_tables import cut_into_segments, read_label_tables
from hydrofleet.data.labels.selection import Selection
from hydrofleet.data.labels.unsure import is_unsure, names_two_classes
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import INDEX, Tree, duration
from hydrofleet.errors import UserError
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.locations import Location, address_of, locate
from hydrofleet.util.names import is_blank, normalise_name
from hydrofleet.util.progress import log

ROUNDS = "review"
_SNAP_SECONDS = 0.5  # a selection that was drawn by hand to an excerpt's edge falls just short


@dataclass(frozen=True)
class ExcerptSource:
    """A recording's part in an excerpt, which starts `offset` seconds into the excerpt."""

    path: Location
    start: float
    end: float
    offset: float = 0
    channel: int | None = field(default=None, kw_only=True)  # in place of `data.channel`


class _Index(BaseModel):
    excerpts: dict[str, list[tuple[str, float, float, float]]]  # the audible source comes first
    tables: dict[str, str]  # the hash of each table as `review` wrote it


def index_entry(sources: Sequence[ExcerptSource], root: Location) -> list[Any]:
    """An excerpt's entry in the index. Paths are relative to `root`, so the data can be moved."""

    def relative(path: Location) -> str:
        if isinstance(path, Path) and isinstance(root, Path):
            return os.path.relpath(path, root)
        return address_of(path).removeprefix(address_of(root).rstrip("/") + "/")

    return [(relative(item.path), item.start, item.end, item.offset) for item in sources]


def apply_reviews(listing: Listing, elsewhere: str | None, listed: Sequence[str]) -> None:
    """Apply the rounds in the data's folder and under `elsewhere`. `listed` are known classes."""
    folders = [listing.root / ROUNDS, *([locate(elsewhere)] if elsewhere else [])]
    scanned = [path for folder in folders if folder.is_dir() for path in Tree.scan(folder).rounds]
    addresses = map(address_of, scanned)
    if elsewhere and not any(address.startswith(address_of(folders[1])) for address in addresses):
        raise UserError(f"No rounds of review in {elsewhere}. Check data.review.")
    if not (rounds := {address_of(folder): folder for folder in (*listing.rounds, *scanned)}):
        return
    listing.rounds[:] = rounds.values()
    paths = {address_of(item.path): item.path for item in listing.recordings}
    classes = {
        normalise_name(item.label) for item in listing.recordings if not is_blank(item.label)
    }
    classes |= set(map(normalise_name, listed))
    excerpts = [excerpt for folder in rounds.values() for excerpt in _read_round(folder, listing)]
    typed = [(item.label, excerpt) for excerpt, _, labels in excerpts for item in labels]
    counts = Counter(normalise_name(label) for label, _ in typed)
    # The commonest spelling of a new class comes first, so that the others count as typos.
    for label, excerpt in sorted(typed, key=lambda pair: -counts[normalise_name(pair[0])]):
        _admit_class(label, classes, excerpt, listing)
    tables: defaultdict[Location, list[Selection]] = defaultdict(list)
    for excerpt, sources, labels in excerpts:
        labels = [item for item in labels if normalise_name(item.label) in classes]
        for source in sources:
            if path := paths.get(address_of(source.path)):
                listing.reviewed.setdefault(path, []).append((source.start, source.end))
                tables[path] += filter(None, (_shift_to_source(item, source) for item in labels))
            elif labels:
                reason = f"labels {source.path}, which is not among the recordings"
                listing.skipped.append(Remark(str(excerpt), reason))
    listing.recordings[:] = [
        segment
        for recording in listing.recordings
        for segment in _apply_labels(recording, tables.get(recording.path, []), listing)
    ]


def _read_round(
    folder: Location, listing: Listing
) -> Iterator[tuple[Location, list[ExcerptSource], list[Selection]]]:
    index = _Index.model_validate(read_json(folder / INDEX))
    # The tables count even if the audio has been deleted.
    present = Tree.scan(folder).files
    files = present | {(name,): folder / name for name in index.excerpts}
    tables, labelled = read_label_tables(Tree(folder, files), listing), 0
    for name, entries in index.excerpts.items():
        sources = [ExcerptSource(locate(path, listing.root), *times) for path, *times in entries]
        labels = _excerpt_labels(tables.get((name,), []), sources[0].end - sources[0].start)
        labelled += bool(labels)
        for table in () if labels else index.tables:
            exists = table.startswith(name.removesuffix("wav")) and (table,) in present
            if exists and table_hash(folder / table) != index.tables[table]:
                reason = "changed, and gives no label. It takes a start, an end and a sure type"
                listing.skipped.append(Remark(str(folder / table), reason))
        yield folder / name, sources, labels
    log.info("%s: %d of %d excerpts have labels", folder.name, labelled, len(index.excerpts))


def table_hash(table: Location) -> str:
    return hashlib.sha256(table.read_bytes()).hexdigest()[:16]


def _excerpt_labels(table: list[Selection], seconds: float) -> list[Selection]:
    """An excerpt's usable labels. If all are points in time, they label the whole excerpt."""
    named = [item for item in table if not (is_unsure(item.label) or item.start > seconds)]
    spans = [item for item in named if item.start < item.end]
    # Audacity's table has no vessel, which is no disagreement with Raven's.
    vessels = {normalise_name(item.label): item.vessel for item in named if item.vessel}
    return [
        Selection(
            item.start if spans and item.start > _SNAP_SECONDS else 0,
            item.end if spans and item.end < seconds - _SNAP_SECONDS else seconds,
            item.label,
            item.vessel or vessels.get(normalise_name(item.label)) or _vessel_during(item, table),
        )
        for item in spans or named
    ]


def _vessel_during(span: Selection, table: list[Selection]) -> str:
    """The vessel of an overlapping selection that gives only an MMSI."""
    during = (item for item in table if item.start <= span.end and span.start <= item.end)
    return next((item.vessel for item in during if not item.label and item.vessel), "")


def _admit_class(label: str, classes: set[str], excerpt: Location, listing: Listing) -> None:
    """Add a new class to `classes`. A typo is skipped, and the round's other labels still count."""
    if normalise_name(label) in classes:
        return
    if names_two_classes(label, classes):
        listing.skipped.append(Remark(str(excerpt), f"{label!r} names no one class"))
    elif meant := [name for name in sorted(classes) if is_typo(label, name)]:
        reason = f"{label!r} looks like a slip for {meant[0]!r}. Mend it, or set data.classes"
        listing.skipped.append(Remark(str(excerpt), reason))
    else:
        classes.add(normalise_name(label))
        listing.flagged.append(Remark(str(excerpt), f"{label!r} is a new class"))


def _shift_to_source(selection: Selection, source: ExcerptSource) -> Selection | None:
    shift = source.start - source.offset
    start, end = max(selection.start + shift, source.start), min(selection.end + shift, source.end)
    return replace(selection, start=start, end=end) if start < end else None


def _apply_labels(
    recording: Recording, table: list[Selection], listing: Listing
) -> Iterator[Recording]:
    """Cut a recording at the reviewed labels, unless it has been labelled since the review."""
    if not (table and is_blank(recording.label) and (seconds := duration(recording.path))):
        yield recording
        return
    first, last = recording.start, min(recording.end or seconds, seconds)
    inside = [
        replace(item, start=max(item.start, first), end=min(item.end, last))
        for item in table
        if item.start < last and first < item.end
    ]
    if not inside:
        yield recording
        return
    for segment in cut_into_segments(recording, inside, last, listing):
        start = max(segment.start, first)
        if segment.label or (segment.end or last) - start >= SECONDS:
            vessel = recording.vessel or segment.vessel
            yield replace(segment, start=start, vessel=vessel, reviewed=bool(segment.label))
