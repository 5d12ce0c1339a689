"""The labels that people gave in rounds of `review`, put back on the recordings they came from.

So a labelled stretch keeps its group and its side, and every USV's recording of it gets the label.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ValidationError

from hydrofleet.clip import SECONDS
from hydrofleet.data.layouts.label_tables import Selection, read_label_tables, stretches
from hydrofleet.data.layouts.tree import INDEX, Tree, duration
from hydrofleet.data.recording import Listing, Recording, Remark, fold, is_blank
from hydrofleet.errors import UserError
from hydrofleet.formats import read_json
from hydrofleet.locations import Location, address_of, locate

ROUNDS = "review"
_SNAP_SECONDS = 0.5  # a selection that was drawn by hand to an excerpt's edge falls just short


@dataclass(frozen=True)
class Source:
    path: Location
    start: float
    end: float


class _Index(BaseModel):
    excerpts: dict[str, list[tuple[str, float, float]]]


def index_entry(sources: Sequence[Source], root: Location) -> list[Any]:
    """Paths count from `root` where they can, so that the data can be moved."""
    inside = address_of(root).rstrip("/") + "/"
    return [(address_of(own.path).removeprefix(inside), own.start, own.end) for own in sources]


def apply_reviews(listing: Listing, elsewhere: str | None) -> None:
    """Those in the data's folder, and those under `elsewhere`."""
    folders = [listing.root / ROUNDS, *([locate(elsewhere)] if elsewhere else [])]
    found = [own for folder in folders if folder.is_dir() for own in Tree.scan(folder).rounds]
    if elsewhere and not any(address_of(own).startswith(address_of(folders[1])) for own in found):
        raise UserError(f"No rounds of review in {elsewhere}. Check data.review.")
    rounds = {address_of(own): own for own in (*listing.rounds, *found)}
    paths = {address_of(own.path): own.path for own in listing.recordings} if rounds else {}
    classes = {fold(own.label) for own in listing.recordings}
    tables: defaultdict[Location, list[Selection]] = defaultdict(list)
    for folder in rounds.values():
        for excerpt, source, labels in _read_round(folder, listing):
            if path := paths.get(address_of(source.path)):
                listing.reviewed.setdefault(path, []).append((source.start, source.end))
                tables[path] += labels
            elif labels:
                reason = f"labels {source.path}, which is not among the recordings"
                listing.skipped.append(Remark(str(excerpt), reason))
            for new in sorted({own.label for own in labels if fold(own.label) not in classes}):
                classes.add(fold(new))
                listing.flagged.append(Remark(str(excerpt), f"{new!r} is a new class, or a slip"))
    listing.recordings[:] = [
        piece
        for own in listing.recordings
        for piece in _labelled(own, tables.get(own.path, []), listing)
    ]


def _read_round(
    folder: Location, listing: Listing
) -> Iterator[tuple[Location, Source, list[Selection]]]:
    try:
        index = _Index.model_validate(read_json(folder / INDEX))
    except ValidationError:
        raise UserError(f"{folder / INDEX} is damaged. Restore it, or remove its folder.") from None
    # The tables count even if the audio has been deleted.
    files = Tree.scan(folder).files | {(name,): folder / name for name in index.excerpts}
    tables = read_label_tables(Tree(folder, files), listing.skipped)
    for name, sources in index.excerpts.items():
        filled = [own for own in tables.get((name,), ()) if not is_blank(own.label)]
        for path, start, end in sources:
            source = Source(locate(path, listing.root), start, end)
            yield folder / name, source, [own for one in filled if (own := _moved(one, source))]


def _moved(selection: Selection, source: Source) -> Selection | None:
    start, end = source.start + selection.start, source.start + selection.end
    if selection.start == selection.end:  # a point names the whole excerpt
        start, end = source.start, source.end
    start = source.start if start - source.start < _SNAP_SECONDS else start
    end = source.end if source.end - end < _SNAP_SECONDS else end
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
            yield replace(piece, start=start, vessel=recording.vessel or piece.vessel)
