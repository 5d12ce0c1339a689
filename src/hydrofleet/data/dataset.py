"""A data set as the steps see it: one row per clip, with its label, group and side."""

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
_STORED_NAMES = {"split": "side", "multiview": "moment"}  # of columns, in clips.parquet


@dataclass(frozen=True)
class Clips:
    """Columns of equal length. All but `shard` and `side` hold numbers."""

    shard: NDArray[Any]
    row: Indices
    start: NDArray[np.float64]  # in seconds of its file
    label: Indices  # into the classes; UNLABELLED also where a label budget hid it
    split: NDArray[Any]
    group: Indices
    usv: Indices  # into the fleet, or EVERY_USV
    recording: Indices
    passage: Indices  # an event's recordings together, else one recording
    multiview: Indices  # the clips in which several USVs heard the same stretch of a passage


@dataclass(frozen=True)
class Dataset:
    clips: Clips
    classes: list[str]
    usvs: list[str]
    split_by: str
    shared_groups: int
    unnamed_ships: int
    simulated: bool
    channels: bool = False  # each USV hears the recordings through a simulated one

    @property
    def leaks(self) -> bool:
        return self.split_by == "clip" or self.shared_groups > 0

    def labelled(self, side: Split) -> Indices:
        return np.flatnonzero((self.clips.split == side) & (self.clips.label != UNLABELLED))

    def training(self) -> Indices:
        return np.flatnonzero(self.clips.split == "train")

    def shard_labels(self, *sides: Split) -> dict[str, str]:
        """The class of each labelled shard on those sides, or on any."""
        clips = np.concatenate([self.labelled(side) for side in sides or SPLITS])
        names = (self.classes[label] for label in self.clips.label[clips])
        return dict(zip(self.clips.shard[clips].tolist(), names, strict=True))

    def count_groups(self, clips: Indices) -> int:
        return len(np.unique(self.clips.group[clips]))

    def recorded_by(self, usv: int, clips: Indices) -> NDArray[np.bool_]:
        return np.isin(self.clips.usv[clips], (usv, EVERY_USV))

    def views(self, clips: Indices) -> Indices:
        """(moments, USVs): the position in `clips` of what each USV heard, or -1."""
        moments, row = np.unique(self.clips.multiview[clips], return_inverse=True)
        views = np.full((len(moments), len(self.usvs)), -1)
        for usv in range(len(self.usvs)):
            heard = np.flatnonzero(self.recorded_by(usv, clips))
            views[row[heard], usv] = heard
        return views

    def segments(self) -> Indices:
        """For each clip, its minute of its passage. All that any USV heard then is one sound."""
        passage, moment = self.clips.passage, self.clips.multiview
        pairs, pair = np.unique(np.stack([passage, moment], 1), axis=0, return_inverse=True)
        place = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
        return np.cumsum(place % (60 // SECONDS) == 0)[pair]

    def digest(self) -> str:
        return digest(
            {name: column.tolist() for name, column in self._columns().items()}, self._facts()
        )

    def save(self, folder: Path) -> None:
        pq.write_table(pa.table(self._columns()), folder / "clips.parquet")
        check = {"clips": file_hash(folder / "clips.parquet")}
        write_json(folder / "dataset.json", self._facts() | check)

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = read_json(folder / "dataset.json")
        if facts.pop("clips") != file_hash(folder / "clips.parquet"):
            raise Damaged(folder / "clips.parquet")
        table = pq.ParquetFile(folder / "clips.parquet").read().to_pydict()
        names = (_STORED_NAMES.get(field.name, field.name) for field in fields(Clips))
        return cls(Clips(*(np.array(table[name]) for name in names)), **facts)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {_STORED_NAMES.get(name, name): column for name, column in vars(self.clips).items()}

    def _facts(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}


def build_dataset(
    stored: Sequence[StoredRecording],
    split: Partition,
    shared: Sequence[MultiViewClips] = (),
    *,
    usvs: int | list[str],
) -> Dataset:
    """The fleet is the `usvs` named, or else those that the recordings name, or else that many.

    A recording that names no USV is heard by all.
    """
    classes = sorted({item.recording.label for item in stored} - {""})
    named = sorted({item.recording.usv for item in stored} - {""})
    fleet = usvs if isinstance(usvs, list) else named or [f"usv-{n + 1}" for n in range(usvs)]
    class_number = {name: number for number, name in enumerate(classes)}
    usv_number = {normalise_name(name): number for number, name in enumerate(fleet)}
    found = {clip: number for number, moment in enumerate(shared) for clip in moment}
    passages = _passages(stored, split, shared)
    moments: dict[Any, int] = {}
    heard: Counter[Any] = Counter()
    rows = []
    for index in sorted(range(len(stored)), key=lambda index: _time_order(stored[index])):
        recording, passage, group = stored[index].recording, passages[index], split.groups[index]
        label = class_number.get(recording.label, UNLABELLED)
        usv = usv_number.get(normalise_name(recording.usv), EVERY_USV)
        places = [
            (shard, row)
            for shard, starts in stored[index].record.shards
            for row in range(len(starts))
        ]
        first = heard[passage, usv]
        for clip, (place, side, start) in enumerate(
            zip(places, split.splits[index], stored[index].record.starts, strict=True)
        ):
            if recording.event:
                # The USVs' first five seconds of an event are one moment, and so on.
                slot = first + round((start - recording.start) / SECONDS)
                key: Any = "event", passage, slot
                heard[passage, usv] = slot + 1
            else:
                key = found.get((index, clip), (index, clip)), label
            moment = moments.setdefault(key, len(moments))
            rows.append((*place, start, label, side, group, usv, index, passage, moment))
    clips = Clips(*map(np.array, zip(*rows, strict=True)))
    simulated = any(item.record.simulated for item in stored)
    return Dataset(
        clips, classes, fleet, split.by, split.shared_groups, split.unnamed_ships, simulated
    )


def _passages(
    stored: Sequence[StoredRecording], split: Partition, shared: Sequence[MultiViewClips]
) -> list[int]:
    """Recordings of one group and label that share an event, or some moment, are one passage."""
    links: list[set[Any]] = [set() for _ in stored]
    for own, item in zip(links, stored, strict=True):
        if item.recording.event and item.recording.usv:
            own.add(item.recording.event)
    for moment in shared:
        for index, _ in moment:
            links[index].add(moment[0][0])
    return connected_groups(
        [
            [repr((link, group, item.recording.label)) for link in own]
            for own, group, item in zip(links, split.groups, stored, strict=True)
        ]
    )


def _time_order(item: StoredRecording) -> tuple[float, str, float]:
    stamp = item.recording.timestamp
    return stamp.time if stamp else 0.0, item.recording.path.name, item.recording.start
