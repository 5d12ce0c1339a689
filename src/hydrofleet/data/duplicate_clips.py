"""Counting a recording once in a data set, however many files hold it, and losing no label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.duplicates import duplicate_remark, find_duplicates
from hydrofleet.data.recording import Recording, Remark
from hydrofleet.data.shards import StoredRecording
from hydrofleet.storage.locations import Location

_FACTS = "label", "vessel", "mmsi", "usv", "event", "split", "fold"


def without_duplicates(
    stored: Sequence[StoredRecording],
) -> tuple[list[StoredRecording], list[Remark]]:
    """What is kept is also known by its duplicates' hashes, so that they share a side."""
    originals = find_duplicates(item.recording.path for item in stored)
    families: defaultdict[Location, list[int]] = defaultdict(list)
    for index, item in enumerate(stored):
        families[originals.get(item.recording.path, item.recording.path)].append(index)
    kept, remarks = dict(enumerate(stored)), []
    for original in dict.fromkeys(originals.values()):
        hashes = tuple(sorted({stored[index].record.file_hash for index in families[original]}))
        chosen: list[StoredRecording] = []
        rows = {index: stored[index].recording for index in families[original]}
        labelled = {row.path for row in rows.values() if row.label}
        # The rows that say most come first, and with them the rest of a file that has labels.
        ranks = {
            index: (_blanks(row), row.path not in labelled, row.path != original)
            for index, row in rows.items()
        }
        for index in sorted(rows, key=ranks.__getitem__):
            recording = rows[index]
            if repeated := _repeated(stored[index], chosen):
                del kept[index]
                remarks.append(duplicate_remark(recording.path, repeated.path))
            else:
                chosen.append(stored[index])
                kept[index] = replace(stored[index], duplicates=hashes)
    return list(kept.values()), list(dict.fromkeys(remarks))


def without_conflicts(
    stored: Sequence[StoredRecording],
) -> tuple[list[StoredRecording], list[Remark]]:
    """The same audio under two labels is unlabelled, as one of them is wrong."""
    audio = [tuple(shard for shard, _ in item.record.shards) for item in stored]
    labels: defaultdict[tuple[str, ...], dict[str, Location]] = defaultdict(dict)
    for item, shards in zip(stored, audio, strict=True):
        if item.recording.label:
            labels[shards].setdefault(item.recording.label, item.recording.path)
    kept, remarks = list(stored), []
    for index, (item, shards) in enumerate(zip(stored, audio, strict=True)):
        if item.recording.label and len(labels[shards]) > 1:
            other = min(labels[shards].keys() - {item.recording.label})
            twin = f"the same as {labels[shards][other]}, which is labelled {other}"
            remarks.append(Remark(str(item.recording.path), f"{twin}, so neither label is used"))
            kept[index] = replace(item, recording=replace(item.recording, label=""))
    return kept, remarks


def _blanks(recording: Recording) -> int:
    return sum(not getattr(recording, fact) for fact in _FACTS)


def _repeated(item: StoredRecording, chosen: Sequence[StoredRecording]) -> Recording | None:
    """A row of another file that says all that this one does, if such rows cover its clips."""
    recording = item.recording
    rows = [
        other
        for other in chosen
        if other.recording.path != recording.path
        and all(
            getattr(recording, fact) in ("", None, getattr(other.recording, fact))
            for fact in _FACTS
        )
    ]
    spans = [(row.recording.start, row.record.starts[-1] + SECONDS) for row in rows]
    covered = sum(
        any(first <= start + 0.5 < last for first, last in spans) for start in item.record.starts
    )
    # The stretches that tables label leave small gaps, which are not worth a second copy.
    enough = item.record.clips if recording.label else item.record.clips // 2 + 1
    return rows[0].recording if covered >= enough else None
