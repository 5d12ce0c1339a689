"""A data set as the steps read it: one row for each clip, with its label, group and split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.multiview import MultiViewClips
from hydrofleet.data.recording import SPLITS, Split
from hydrofleet.data.shards import StoredRecording
from hydrofleet.data.splitting.groups import connected_groups
from hydrofleet.data.splitting.partition import Partition
from hydrofleet.errors import Damaged
from hydrofleet.storage.formats import digest, file_hash, read_json, write_json
from hydrofleet.util.names import normalise_name

Indices = NDArray[np.int64]
UNLABELLED = -1
EVERY_USV = -1
_STORED_NAMES = {"split": "side", "multiview": "moment"}  # the columns' names in clips.parquet


@dataclass(frozen=True)
class Clips:
    """Columns of equal length. All but `shard` and `split` hold numbers."""

    shard: NDArray[Any]
    row: Indices
    start: NDArray[np.float64]  # seconds into the clip's file
    label: Indices  # an index into the classes, or UNLABELLED (also if a label budget hid it)
    split: NDArray[Any]
    group: Indices
    usv: Indices  # an index into the fleet, or EVERY_USV
    recording: Indices
    passage: Indices  # shared by the recordings of one event. Other recordings get one each
    multiview: Indices  # shared by the clips in which several USVs recorded the same five seconds


@dataclass(frozen=True)
class Dataset:
    clips: Clips
    classes: list[str]
    usvs: list[str]
    split_by: str
    shared_groups: int
    unnamed_ships: int
    simulated: bool
    channels: bool = False  # whether each USV gets the recordings through a simulated channel

    @property
    def leaks(self) -> bool:
        return self.split_by == "clip" or self.shared_groups > 0

    def labelled(self, split: Split) -> Indices:
        return np.flatnonzero((self.clips.split == split) & (self.clips.label != UNLABELLED))

    def training(self) -> Indices:
        return np.flatnonzero(self.clips.split == "train")

    def shard_labels(self, *splits: Split) -> dict[str, str]:
        """The class of each labelled shard in these splits, or by default in all splits."""
        clips = np.concatenate([self.labelled(split) for split in splits or SPLITS])
        names = (self.classes[label] for label in self.clips.label[clips])
        return dict(zip(self.clips.shard[clips].tolist(), names, strict=True))

    def count_groups(self, clips: Indices) -> int:
        return len(np.unique(self.clips.group[clips]))

    def recorded_by(self, usv: int, clips: Indices) -> NDArray[np.bool_]:
        return np.isin(self.clips.usv[clips], (usv, EVERY_USV))

    def views(self, clips: Indices) -> Indices:
        """(multi-view samples, USVs): the position in `clips` of each USV's clip, or -1."""
        samples, row = np.unique(self.clips.multiview[clips], return_inverse=True)
        views = np.full((len(samples), len(self.usvs)), -1)
        for usv in range(len(self.usvs)):
            positions = np.flatnonzero(self.recorded_by(usv, clips))
            views[row[positions], usv] = positions
        return views

    def segments(self) -> Indices:
        """Cut each passage into one-minute segments, and return each clip's segment number.

        A segment holds the clips of every USV that recorded that minute.
        """
        columns = np.stack([self.clips.passage, self.clips.multiview], 1)
        samples, sample_of_clip = np.unique(columns, axis=0, return_inverse=True)
        place_in_passage = np.arange(len(samples)) - np.searchsorted(samples[:, 0], samples[:, 0])
        return np.cumsum(place_in_passage % (60 // SECONDS) == 0)[sample_of_clip]

    def digest(self) -> str:
        columns = {name: column.tolist() for name, column in self._columns().items()}
        return digest(columns, self._metadata())

    def save(self, folder: Path) -> None:
        pq.write_table(pa.table(self._columns()), folder / "clips.parquet")
        check = {"clips": file_hash(folder / "clips.parquet")}
        write_json(folder / "dataset.json", self._metadata() | check)

    @classmethod
    def load(cls, folder: Path) -> Self:
        metadata = read_json(folder / "dataset.json")
        if metadata.pop("clips") != file_hash(folder / "clips.parquet"):
            raise Damaged(folder / "clips.parquet")
        table = pq.ParquetFile(folder / "clips.parquet").read().to_pydict()
        names = (_STORED_NAMES.get(field.name, field.name) for field in fields(Clips))
        return cls(Clips(*(np.array(table[name]) for name in names)), **metadata)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {_STORED_NAMES.get(name, name): column for name, column in vars(self.clips).items()}

    def _metadata(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}


def build_dataset(
    stored: Sequence[StoredRecording],
    partition: Partition,
    multiview_samples: Sequence[MultiViewClips] = (),
    *,
    usvs: int | list[str],
) -> Dataset:
    """`usvs` names the fleet, or gives its size for the case that no recording names a USV.

    A recording that names no USV belongs to every USV.
    """
    classes = sorted({item.recording.label for item in stored} - {""})
    named_usvs = sorted({item.recording.usv for item in stored} - {""})
    fleet = usvs if isinstance(usvs, list) else named_usvs or [f"usv-{n + 1}" for n in range(usvs)]
    class_number = {name: number for number, name in enumerate(classes)}
    usv_number = {normalise_name(name): number for number, name in enumerate(fleet)}
    matched = {clip: number for number, sample in enumerate(multiview_samples) for clip in sample}
    passages = _passages(stored, partition.groups, multiview_samples)
    sample_numbers: dict[Any, int] = {}
    next_slot: Counter[tuple[int, int]] = Counter()
    rows = []
    for index, item in sorted(enumerate(stored), key=lambda pair: _time_order(pair[1])):
        recording, passage, group = item.recording, passages[index], partition.groups[index]
        label = class_number.get(recording.label, UNLABELLED)
        usv = usv_number.get(normalise_name(recording.usv), EVERY_USV)
        first_slot = next_slot[passage, usv]
        for clip, (shard, row, start) in enumerate(item.record.places):
            if recording.event:
                # The USVs' first five seconds of an event are one multi-view sample, and so on.
                slot = first_slot + round((start - recording.start) / SECONDS)
                key: Any = "event", passage, slot
                next_slot[passage, usv] = slot + 1
            else:
                key = matched.get((index, clip), (index, clip)), label
            sample = sample_numbers.setdefault(key, len(sample_numbers))
            split = partition.splits[index][clip]
            rows.append((shard, row, start, label, split, group, usv, index, passage, sample))
    return Dataset(
        Clips(*map(np.array, zip(*rows, strict=True))),
        classes,
        fleet,
        partition.by,
        partition.shared_groups,
        partition.unnamed_ships,
        simulated=any(item.record.simulated for item in stored),
    )


def _passages(
    stored: Sequence[StoredRecording], groups: list[int], samples: Sequence[MultiViewClips]
) -> list[int]:
    """Recordings of one group and label are one passage if they share an event or a sample."""
    keys: list[list[str]] = [[] for _ in stored]

    def link(index: int, shared: str | int) -> None:
        keys[index].append(repr((shared, groups[index], stored[index].recording.label)))

    for index, item in enumerate(stored):
        if item.recording.event and item.recording.usv:
            link(index, item.recording.event)
    for sample in samples:
        for index, _ in sample:
            link(index, sample[0][0])
    return connected_groups(keys)


def _time_order(item: StoredRecording) -> tuple[float, str, float]:
    timestamp = item.recording.timestamp
    return timestamp.time if timestamp else 0.0, item.recording.path.name, item.recording.start
