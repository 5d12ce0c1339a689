"""The labels that people gave in rounds of `review`, put back on the recordings they came from.

So a labelled stretch keeps its group and its side, and every USV's recording of it gets the label.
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
from hydrofleet.data.labels.class_names import is_slip
from hydrofleet.data.labels.label_tables import read_label_tables, stretches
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
    excerpts: dict[str, list[tuple[str, float, float, float]]]  # the one that is heard first
    tables: dict[str, str]  # the hash of each as it was handed out


def index_entry(sources: Sequence[ExcerptSource], root: Location) -> list[Any]:
    """Paths count from `root` where they can, so that the data can be moved."""

    def relative(path: Location) -> str:
        if isinstance(path, Path) and isinstance(root, Path):
            return os.path.relpath(path, root)
        return address_of(path).removeprefix(address_of(root).rstrip("/") + "/")

    return [(relative(own.path), own.start, own.end, own.offset) for own in sources]


def apply_reviews(listing: Listing, elsewhere: str | None, listed: Sequence[str]) -> None:
    """Those in the data's folder, and those under `elsewhere`. `listed` are known classes."""
    folders = [listing.root / ROUNDS, *([locate(elsewhere)] if elsewhere else [])]
    found = [own for folder in folders if folder.is_dir() for own in Tree.scan(folder).rounds]
    if elsewhere and not any(address_of(own).startswith(address_of(folders[1])) for own in found):
        raise UserError(f"No rounds of review in {elsewhere}. Check data.review.")
    if not (rounds := {address_of(own): own for own in (*listing.rounds, *found)}):
        return
    listing.rounds[:] = rounds.values()
    paths = {address_of(own.path): own.path for own in listing.recordings}
    classes = {normalise_name(own.label) for own in listing.recordings if not is_blank(own.label)}
    classes |= set(map(normalise_name, listed))
    answers = [answer for folder in rounds.values() for answer in _read_round(folder, listing)]
    given = [(item.label, excerpt) for excerpt, _, labels in answers for item in labels]
    times = Counter(normalise_name(label) for label, _ in given)
    # The commonest spelling of a new class comes first, so that the others are the slips.
    for label, excerpt in sorted(given, key=lambda pair: -times[normalise_name(pair[0])]):
        _admit(label, classes, excerpt, listing)
    tables: defaultdict[Location, list[Selection]] = defaultdict(list)
    for excerpt, sources, labels in answers:
        labels = [item for item in labels if normalise_name(item.label) in classes]
        for source in sources:
            if path := paths.get(address_of(source.path)):
                listing.reviewed.setdefault(path, []).append((source.start, source.end))
                tables[path] += filter(None, (_moved(item, source) for item in labels))
            elif labels:
                reason = f"labels {source.path}, which is not among the recordings"
                listing.skipped.append(Remark(str(excerpt), reason))
    listing.recordings[:] = [
        piece
        for own in listing.recordings
        for piece in _labelled(own, tables.get(own.path, []), listing)
    ]


def _read_round(
    folder: Location, listing: Listing
) -> Iterator[tuple[Location, list[ExcerptSource], list[Selection]]]:
    index = _Index.model_validate(read_json(folder / INDEX))
    # The tables count even if the audio has been deleted.
    found = Tree.scan(folder).files
    files = found | {(name,): folder / name for name in index.excerpts}
    tables, labelled = read_label_tables(Tree(folder, files), listing), 0
    for name, entries in index.excerpts.items():
        sources = [ExcerptSource(locate(path, listing.root), *times) for path, *times in entries]
        labels = _filled(tables.get((name,), []), sources[0].end - sources[0].start)
        labelled += bool(labels)
        ours = (own for own in index.tables if own.startswith(name.removesuffix("wav")))
        for table in () if labels else ours:
            if (table,) in found and table_hash(folder / table) != index.tables[table]:
                reason = "changed, and gives no label. It takes a start, an end and a sure type"
                listing.skipped.append(Remark(str(folder / table), reason))
        yield folder / name, sources, labels
    log.info("%s: %d of %d excerpts have labels", folder.name, labelled, len(index.excerpts))


def table_hash(table: Location) -> str:
    return hashlib.sha256(table.read_bytes()).hexdigest()[:16]


def _filled(table: list[Selection], seconds: float) -> list[Selection]:
    """Where there are only points, they name the whole excerpt."""
    named = [own for own in table if not (is_unsure(own.label) or own.start > seconds)]
    spans = [own for own in named if own.start < own.end]
    # Audacity's table has no vessel, which is no disagreement with Raven's.
    vessels = {normalise_name(own.label): own.vessel for own in named if own.vessel}
    return [
        Selection(
            own.start if spans and own.start > _SNAP_SECONDS else 0,
            own.end if spans and own.end < seconds - _SNAP_SECONDS else seconds,
            own.label,
            own.vessel or vessels.get(normalise_name(own.label)) or _vessel_during(own, table),
        )
        for own in spans or named
    ]


def _vessel_during(span: Selection, table: list[Selection]) -> str:
    """From a selection that is only an MMSI."""
    during = (item for item in table if item.start <= span.end and span.start <= item.end)
    return next((item.vessel for item in during if not item.label and item.vessel), "")


def _admit(label: str, classes: set[str], excerpt: Location, listing: Listing) -> None:
    """Add a new class to `classes`. A slip is left out, and the other answers still count."""
    if normalise_name(label) in classes:
        return
    if names_two_classes(label, classes):
        listing.skipped.append(Remark(str(excerpt), f"{label!r} names no one class"))
    elif meant := [name for name in sorted(classes) if is_slip(label, name)]:
        reason = f"{label!r} looks like a slip for {meant[0]!r}. Mend it, or set data.classes"
        listing.skipped.append(Remark(str(excerpt), reason))
    else:
        classes.add(normalise_name(label))
        listing.flagged.append(Remark(str(excerpt), f"{label!r} is a new class"))


def _moved(selection: Selection, source: ExcerptSource) -> Selection | None:
    shift = source.start - source.offset
    start, end = max(selection.start + shift, source.start), min(selection.end + shift, source.end)
    return replace(selection, start=start, end=end) if start < end else None


def _labelled(
    recording: Recording, table: list[Selection], listing: Listing
) -> Iterator[Recording]:
    """A label that the data has gained since stands."""
    if not (table and is_blank(recording.label) and (seconds := duration(recording.path))):
        yield recording
        return
    first, last = recording.start, min(recording.end or seconds, seconds)
    inside = [
        replace(own, start=max(own.start, first), end=min(own.end, last))
        for own in table
        if own.start < last and first < own.end
    ]
    if not inside:
        yield recording
        return
    for piece in stretches(recording, inside, last, listing):
        start = max(piece.start, first)
        if piece.label or (piece.end or last) - start >= SECONDS:
            vessel = recording.vessel or piece.vessel
            yield replace(piece, start=start, vessel=vessel, reviewed=bool(piece.label))
