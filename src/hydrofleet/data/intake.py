"""Taking a data set in: store its clips, split it, and say whether it can be trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from hydrofleet.config.settings import FrontEnd, Recipe
from hydrofleet.data.cues import Cue, LabelledTraits, find_cues, within_common_band
from hydrofleet.data.duplicate_clips import without_conflicts, without_duplicates
from hydrofleet.data.labels.class_names import require_no_slips
from hydrofleet.data.multiview import MultiViewClips, find_multiview_samples
from hydrofleet.data.recording import SPLITS, Listing, Recording, Remark, vessel_key
from hydrofleet.data.shards import StoredRecording, store_recordings
from hydrofleet.data.splitting.ledger import Ledger, read_ledger
from hydrofleet.data.splitting.partition import Partition, split_recordings
from hydrofleet.data.splitting.pieces import with_sources
from hydrofleet.errors import UnreadableFile, UserError
from hydrofleet.storage.locations import is_file, locate
from hydrofleet.storage.store import Store
from hydrofleet.tables.tracks import TRACKS, Track, read_tracks, recorded_by
from hydrofleet.util.names import normalise_name

MAX_CLASSES = 200
_NARROW = 0.5


@dataclass(frozen=True)
class Intake:
    layout: str
    stored: list[StoredRecording]
    multiview_samples: list[MultiViewClips]
    partition: Partition
    skipped: list[Remark]
    flagged: list[Remark]
    unreadable: list[Remark]  # those of the skipped that are missing or broken
    front_end: FrontEnd  # the recipe's, within any band that the classes need in common
    cues: list[Cue]

    def require_trainable(self, recipe: Recipe) -> None:
        broken = {remark.path for remark in self.unreadable}
        files = len(broken | {str(item.recording.path) for item in self.stored})
        if len(broken) > recipe.data.max_unreadable * files:
            first = self.unreadable[0]
            limit = recipe.data.max_unreadable
            remedy = f"Mend or remove them, or raise data.max_unreadable from {limit:g}"
            if all(remark.reason.endswith("not found") for remark in self.unreadable):
                remedy = "Check the paths, which count from the manifest's folder"
            raise UserError(
                f"{len(broken)} of {files} files cannot be read, such as {first.path} "
                f"({first.reason}). {remedy}."
            )
        require_classes([item.recording for item in self.stored], self.skipped, recipe)
        _require_sides(self.stored, self.partition, recipe)


def import_recordings(
    listing: Listing, store: Store, recipe: Recipe, trained: Set[str] = frozenset()
) -> Intake:
    """Call inside a transaction. The store's ledger is read and not written."""
    tracks = _tracks(listing, recipe)
    usvs = {
        normalise_name(name): name
        for name in (*tracks, *(own.usv for own in listing.recordings))
        if name
    }
    recordings = [
        replace(own, usv=recorded_by(own.path, usvs)) if tracks and not own.usv else own
        for own in listing.recordings
    ]
    stored, failed = store_recordings(with_sources(recordings, listing.root), store, recipe)
    stored, duplicates = without_duplicates(stored)
    stored, conflicts = without_conflicts(stored)
    moments = find_multiview_samples(stored, tracks, recipe.events)
    listeners = {normalise_name(own.usv) for own in recordings if own.usv and not own.event}
    placed = len(listeners) < 2 or listeners <= set(map(normalise_name, tracks))
    remarks = {own: _remark(own, str(error)) for own, error in failed.items()}
    ledger = read_ledger(store)
    split = split_recordings(stored, recipe.split, ledger, moments, placed=placed, trained=trained)
    examples = [
        LabelledTraits(item.record.traits, item.recording.label, group)
        for item, group, sides in zip(stored, split.groups, split.splits, strict=True)
        if item.record.traits and item.recording.label and "test" not in sides
    ]
    front_end = within_common_band(examples, recipe.front_end)
    return Intake(
        listing.layout,
        stored,
        moments,
        split,
        skipped=[*listing.skipped, *remarks.values(), *duplicates],
        flagged=list(
            dict.fromkeys(
                [*listing.flagged, *conflicts, *_doubts(stored), *_moved(stored, ledger, split)]
            )
        ),
        unreadable=[
            remarks[own] for own, error in failed.items() if isinstance(error, UnreadableFile)
        ],
        front_end=front_end,
        cues=find_cues(examples, front_end),
    )


def require_classes(
    recordings: Sequence[Recording], skipped: Sequence[Remark], recipe: Recipe
) -> None:
    classes = sorted({recording.label for recording in recordings} - {""})
    if len(classes) > MAX_CLASSES:
        raise UserError(f"The data has {len(classes):,} classes. The limit is {MAX_CLASSES}.")
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no labels"
        if skipped:
            found += f" ({len(skipped)} skipped, such as {skipped[0].path}: {skipped[0].reason})"
        raise UserError(
            f"Training needs at least two classes, and the usable recordings have {found}. "
            "Put each class in its own sub-folder, or fill in the manifest's label column."
        )
    require_no_slips(recordings, recipe.data.classes)


def _tracks(listing: Listing, recipe: Recipe) -> dict[str, Track]:
    named = recipe.events.tracks
    path = locate(named) if named else listing.root / TRACKS
    return read_tracks([path], recipe.data.dates) if named or is_file(path) else {}


def _remark(recording: Recording, reason: str) -> Remark:
    partial = recording.start or recording.end
    return Remark(
        str(recording.path), f"from {recording.start:g} s: {reason}" if partial else reason
    )


def _doubts(stored: Sequence[StoredRecording]) -> Iterator[Remark]:
    widths = [item.record.traits.high_hz if item.record.traits else 0 for item in stored]
    usual = np.quantile(widths, 0.75) if stored else 0
    for item, width in zip(stored, widths, strict=True):
        path = str(item.recording.path)
        yield from (Remark(path, fault) for fault in item.record.faults)
        if width < _NARROW * usual:
            yield Remark(
                path,
                f"its bandwidth is about {width / 1000:.1f} kHz and others reach "
                f"{usual / 1000:.1f} kHz",
            )


def _moved(stored: Sequence[StoredRecording], ledger: Ledger, split: Partition) -> Iterator[Remark]:
    for own in {item.recording.vessel: item.recording for item in stored}.values():
        key = vessel_key(own.vessel)
        if key in ledger and split.changes.get(key) == "train":
            reason = (
                f"{own.vessel} was held out, and is now known to be in audio that was trained on"
            )
            yield Remark(str(own.path), reason)


def _require_sides(stored: Sequence[StoredRecording], split: Partition, recipe: Recipe) -> None:
    groups, sides = defaultdict(set), defaultdict(set)
    for item, group, own in zip(stored, split.groups, split.splits, strict=True):
        if label := item.recording.label:
            groups[label].add(group)
            sides[label].update(own)
    if untrained := [label for label in sorted(sides) if "train" not in sides[label]]:
        raise UserError(f"The split has no training rows of {', '.join(untrained)}. Add some.")
    if {"val", "test"} <= set().union(*sides.values()):
        return
    has = ", ".join(f"{label} has {len(groups[label])}" for label in sorted(groups))
    if split.by == "given":
        raise UserError(
            "The given split leaves no labelled recordings for validation or for testing, and "
            "too few vessels to draw them from. Mark some labelled rows val and some test."
        )
    if recipe.start.version and max(map(len, groups.values())) >= len(SPLITS):
        raise UserError(
            f"Too few vessels are left to hold out ({has}), as version {recipe.start.version} "
            "trained on them. Add recordings of new vessels, or set start.weights to another start."
        )
    raise UserError(
        "Too few vessels to split: training, validation and testing each need their own, so a "
        f"class needs three vessels or unrelated recordings, and {has}. Add recordings of other "
        "vessels. (A recorder's files within split.block_minutes count as one. So do those in "
        "one sub-folder of a class, and numbered parts of one name, unless split.by is recording.)"
    )
