"""Dropping the recordings that other files repeat, and the labels that conflict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.duplicates import duplicate_remark, find_duplicates
from hydrofleet.data.recording import Recording, Remark
from hydrofleet.data.shards import StoredRecording
from hydrofleet.storage.locations import Location

_FIELDS = "label", "vessel", "mmsi", "usv", "event", "split", "fold"


def without_duplicates(
    stored: Sequence[StoredRecording],
) -> tuple[list[StoredRecording], list[Remark]]:
    """Lose no label. What remains takes its duplicates' hashes, so that all share one split."""
    originals = find_duplicates(item.recording.path for item in stored)
    copies: defaultdict[Location, dict[int, Recording]] = defaultdict(dict)
    for index, item in enumerate(stored):
        copies[originals.get(item.recording.path, item.recording.path)][index] = item.recording
    remaining, remarks = dict(enumerate(stored)), []
    for original in dict.fromkeys(originals.values()):
        rows = copies[original]
        hashes = tuple(sorted({stored[index].record.file_hash for index in rows}))
        chosen: list[StoredRecording] = []
        labelled = {row.path for row in rows.values() if row.label}
        # Prefer the rows with the most fields filled, and then the rows of a file that has labels.
        ranks = {
            index: (_count_blanks(row), row.path not in labelled, row.path != original)
            for index, row in rows.items()
        }
        for index in sorted(rows, key=ranks.__getitem__):
            if covering := _covered_by(stored[index], chosen):
                del remaining[index]
                remarks.append(duplicate_remark(rows[index].path, covering.path))
            else:
                chosen.append(stored[index])
                remaining[index] = replace(stored[index], duplicates=hashes)
    return list(remaining.values()), list(dict.fromkeys(remarks))


def without_conflicts(
    stored: Sequence[StoredRecording],
) -> tuple[list[StoredRecording], list[Remark]]:
    """Remove the labels from audio that has two different labels, as one of them is wrong."""
    audio = [tuple(shard for shard, _ in item.record.shards) for item in stored]
    labels: defaultdict[tuple[str, ...], dict[str, Location]] = defaultdict(dict)
    for item, shards in zip(stored, audio, strict=True):
        if item.recording.label:
            labels[shards].setdefault(item.recording.label, item.recording.path)
    cleared, remarks = list(stored), []
    for index, (item, shards) in enumerate(zip(stored, audio, strict=True)):
        if item.recording.label and len(labels[shards]) > 1:
            other = min(labels[shards].keys() - {item.recording.label})
            conflict = f"the same as {labels[shards][other]}, which is labelled {other}"
            remarks.append(
                Remark(str(item.recording.path), f"{conflict}, so neither label is used")
            )
            cleared[index] = replace(item, recording=replace(item.recording, label=""))
    return cleared, remarks


def _count_blanks(recording: Recording) -> int:
    return sum(not getattr(recording, name) for name in _FIELDS)


def _supersedes(other: Recording, recording: Recording) -> bool:
    return other.path != recording.path and all(
        getattr(recording, name) in ("", None, getattr(other, name)) for name in _FIELDS
    )


def _covered_by(item: StoredRecording, chosen: Sequence[StoredRecording]) -> Recording | None:
    """A row of another file with all of `item`'s fields, if such rows cover `item`'s clips."""
    recording = item.recording
    rows = [other for other in chosen if _supersedes(other.recording, recording)]
    spans = [(row.recording.start, row.record.starts[-1] + SECONDS) for row in rows]
    covered = sum(
        any(first <= start + 0.5 < last for first, last in spans) for start in item.record.starts
    )
    # The segments that tables label leave small gaps, which are not worth a second copy.
    enough = item.record.clips if recording.label else item.record.clips // 2 + 1
    return rows[0].recording if covered >= enough else None
