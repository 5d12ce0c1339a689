"""Importing a data set: storing its clips, splitting it, and checking that it can be trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from hydrofleet.config.settings import FrontEnd, Recipe
from hydrofleet.data.cues import Cue, LabelledTraits, find_cues, within_common_band
from hydrofleet.data.duplicate_clips import without_conflicts, without_duplicates
from hydrofleet.data.labels.class_names import require_no_typos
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
_NARROW_BANDWIDTH = 0.5  # as a fraction of the data's usual bandwidth


@dataclass(frozen=True)
class Intake:
    layout: str
    stored: list[StoredRecording]
    multiview_samples: list[MultiViewClips]
    partition: Partition
    skipped: list[Remark]
    flagged: list[Remark]
    unreadable: list[Remark]  # the skipped files that are missing or broken
    front_end: FrontEnd  # the recipe's, limited to a common band if the files' bands are a cue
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
        _require_all_splits(self.stored, self.partition, recipe)


def import_recordings(
    listing: Listing, store: Store, recipe: Recipe, trained: Set[str] = frozenset()
) -> Intake:
    """Call this inside a transaction. It reads the store's ledger but does not write it."""
    tracks = _tracks(listing, recipe)
    names = *tracks, *(recording.usv for recording in listing.recordings)
    usvs = {normalise_name(name): name for name in names if name}
    recordings = [
        replace(item, usv=recorded_by(item.path, usvs)) if tracks and not item.usv else item
        for item in listing.recordings
    ]
    stored, failed = store_recordings(with_sources(recordings, listing.root), store, recipe)
    stored, duplicates = without_duplicates(stored)
    stored, conflicts = without_conflicts(stored)
    samples = find_multiview_samples(stored, tracks, recipe.events)
    need_tracks = {normalise_name(item.usv) for item in recordings if item.usv and not item.event}
    located = len(need_tracks) < 2 or need_tracks <= set(map(normalise_name, tracks))
    ledger = read_ledger(store)
    partition = split_recordings(
        stored, recipe.split, ledger, samples, located=located, trained=trained
    )
    examples = [
        LabelledTraits(item.record.traits, item.recording.label, group)
        for item, group, splits in zip(stored, partition.groups, partition.splits, strict=True)
        if item.record.traits and item.recording.label and "test" not in splits
    ]
    front_end = within_common_band(examples, recipe.front_end)
    failures = [(_remark(recording, str(error)), error) for recording, error in failed.items()]
    moved = _moved_vessels(stored, ledger, partition)
    return Intake(
        listing.layout,
        stored,
        samples,
        partition,
        skipped=[*listing.skipped, *(remark for remark, _ in failures), *duplicates],
        flagged=list(dict.fromkeys([*listing.flagged, *conflicts, *_faults(stored), *moved])),
        unreadable=[remark for remark, error in failures if isinstance(error, UnreadableFile)],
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
        contents = f"only one class, {classes[0]}" if classes else "no labels"
        if skipped:
            contents += f" ({len(skipped)} skipped, such as {skipped[0].path}: {skipped[0].reason})"
        raise UserError(
            f"Training needs at least two classes, and the usable recordings have {contents}. "
            "Put each class in its own sub-folder, or fill in the manifest's label column."
        )
    require_no_typos(recordings, recipe.data.classes)


def _tracks(listing: Listing, recipe: Recipe) -> dict[str, Track]:
    setting = recipe.events.tracks
    path = locate(setting) if setting else listing.root / TRACKS
    return read_tracks([path], recipe.data.dates) if setting or is_file(path) else {}


def _remark(recording: Recording, reason: str) -> Remark:
    if recording.start or recording.end:
        reason = f"from {recording.start:g} s: {reason}"
    return Remark(str(recording.path), reason)


def _faults(stored: Sequence[StoredRecording]) -> Iterator[Remark]:
    widths = [item.record.traits.high_hz if item.record.traits else 0 for item in stored]
    usual = np.quantile(widths, 0.75) if stored else 0
    for item, width in zip(stored, widths, strict=True):
        path = str(item.recording.path)
        yield from (Remark(path, fault) for fault in item.record.faults)
        if width < _NARROW_BANDWIDTH * usual:
            reason = f"its bandwidth is about {width / 1000:.1f} kHz"
            yield Remark(path, f"{reason} and others reach {usual / 1000:.1f} kHz")


def _moved_vessels(
    stored: Sequence[StoredRecording], ledger: Ledger, partition: Partition
) -> Iterator[Remark]:
    for vessel, path in {item.recording.vessel: item.recording.path for item in stored}.items():
        if vessel_key(vessel) in ledger and partition.changes.get(vessel_key(vessel)) == "train":
            reason = f"{vessel} was held out, and is now known to be in audio that was trained on"
            yield Remark(str(path), reason)


def _require_all_splits(
    stored: Sequence[StoredRecording], partition: Partition, recipe: Recipe
) -> None:
    groups, splits = defaultdict(set), defaultdict(set)
    for item, group, clip_splits in zip(stored, partition.groups, partition.splits, strict=True):
        if label := item.recording.label:
            groups[label].add(group)
            splits[label].update(clip_splits)
    if untrained := [label for label in sorted(splits) if "train" not in splits[label]]:
        raise UserError(f"The split has no training rows of {', '.join(untrained)}. Add some.")
    if {"val", "test"} <= set().union(*splits.values()):
        return
    counts = ", ".join(f"{label} has {len(groups[label])}" for label in sorted(groups))
    if partition.by == "given":
        raise UserError(
            "The given split leaves no labelled recordings for validation or for testing, and "
            "too few vessels to draw them from. Mark some labelled rows val and some test."
        )
    if recipe.start.version and max(map(len, groups.values())) >= len(SPLITS):
        raise UserError(
            f"Too few vessels are left to hold out ({counts}), as version {recipe.start.version} "
            "trained on them. Add recordings of new vessels, or set start.weights to another start."
        )
    raise UserError(
        "Too few vessels to split: training, validation and testing each need their own, so a "
        f"class needs three vessels or unrelated recordings, and {counts}. Add recordings of other "
        "vessels. (A recorder's files within split.block_minutes count as one. So do those in "
        "one sub-folder of a class, and numbered parts of one name, unless split.by is recording.)"
    )
