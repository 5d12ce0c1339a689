"""Groups: the recordings that must stay on one side of a split."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hydrofleet.data.multiview import MultiViewClips
from hydrofleet.data.recording import vessel_key
from hydrofleet.data.shards import StoredRecording
from hydrofleet.util.names import normalise_name


def group_keys(
    stored: Sequence[StoredRecording],
    moments: Sequence[MultiViewClips],
    *,
    block_minutes: float,
    by_vessel: bool,
    by_source: bool,
    placed: bool,
) -> list[list[str]]:
    """What each recording is known by. Two recordings that share any key are in one group.

    Unless tracks have `placed` them all, USVs that record at one time may hear one ship.
    """
    blocks = _time_blocks(stored, block_minutes)
    recorders = _recorders(stored)
    clocks = _clocks(stored, recorders)
    keys = []
    for item, block, recorder, excerpts in zip(
        stored, blocks, recorders, _excerpts(stored), strict=True
    ):
        recording, receipt = item.recording, item.record
        own = {
            *(f"file:{file_hash}" for file_hash in (receipt.file_hash, *item.duplicates)),
            *(f"audio:{shard}" for shard, _ in receipt.shards),
            *excerpts,
        }
        if by_vessel:
            own |= {vessel_key(name) for name in (recording.vessel, recording.mmsi) if name}
        if by_source and recording.source:
            own.add(f"source:{recording.source}")
        if recording.event:
            own.add(f"event:{normalise_name(recording.event)}")
        if block:
            own |= {
                f"block:{name}:{block}{clocks[name]}"
                for name in {recorder, normalise_name(recording.usv)} - {""} or {""}
            }
        if block and recording.usv and not (placed or recording.event):
            own.add(f"fleet:{block}{clocks[None]}")
        keys.append(own)
    for moment in moments:
        first = moment[0][0]
        # Only within a block, or two USVs' overlapping files would chain without end.
        for index, _ in moment:
            if blocks[index] == blocks[first]:
                usv = normalise_name(stored[first].recording.usv)
                keys[index].add(f"block:{usv}:{blocks[first]}{clocks[usv]}")
    return [sorted(own) for own in keys]


def _time_blocks(stored: Sequence[StoredRecording], minutes: float) -> list[str]:
    """The block that each file starts in. If it took all that it reaches, none would ever end."""
    stamps = (item.recording.timestamp for item in stored)
    return [f"{minutes:g}:{int(stamp.time // (60 * minutes))}" if stamp else "" for stamp in stamps]


def _clocks(
    stored: Sequence[StoredRecording], recorders: Sequence[str]
) -> Mapping[str | None, str]:
    """The ending of each recorder's and USV's block keys, and under None the fleet's.

    A zone moves files into blocks that the ledger may know as other files'. Under new keys they
    keep their own sides, and do not take on those files'.
    """
    clocks: defaultdict[str | None, set[str]] = defaultdict(set)
    for item, recorder in zip(stored, recorders, strict=True):
        stamp, usv = item.recording.timestamp, normalise_name(item.recording.usv)
        if stamp and stamp.clock:
            for name in (recorder or usv, usv, None) if usv else (recorder,):
                clocks[name].add(f"@{stamp.clock}")
    return defaultdict(str, {name: "".join(sorted(found)) for name, found in clocks.items()})


def connected_groups(keys: Sequence[Iterable[str]]) -> list[int]:
    """A group number for each item, equal where a chain of shared keys joins two items."""
    parent = list(range(len(keys)))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    first: dict[str, int] = {}
    for item, own in enumerate(keys):
        for key in own:
            parent[root(item)] = root(first.setdefault(key, item))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(item), len(numbers)) for item in range(len(keys))]


def _recorders(stored: Sequence[StoredRecording]) -> list[str]:
    """The text before the time in each name. If no other file has it, it ends in a counter."""
    stamps = {item.recording.path: item.recording.timestamp for item in stored}
    names = {
        path: normalise_name(stamp.recorder) if stamp else "" for path, stamp in stamps.items()
    }
    files = Counter(names.values())
    own = (names[item.recording.path] for item in stored)
    return [name if files[name] > 1 else re.sub(r"(?<![^\W_])\d{1,6}$", "", name) for name in own]


def _excerpts(stored: Sequence[StoredRecording]) -> list[list[str]]:
    """A key for each pair of recordings that share a mark. There are too many marks to keep all."""
    marks = [
        np.unique(np.frombuffer(bytes.fromhex(item.record.fingerprints), np.uint64))
        for item in stored
    ]
    owner = np.repeat(np.arange(len(stored)), list(map(len, marks)))
    _, first, inverse = np.unique(
        np.concatenate([np.empty(0, np.uint64), *marks]), return_index=True, return_inverse=True
    )
    earliest = owner[first][inverse]
    keys: list[list[str]] = [[] for _ in stored]
    for one, other in set(
        zip(owner[owner != earliest].tolist(), earliest[owner != earliest].tolist(), strict=True)
    ):
        keys[one].append(f"file:{stored[other].record.file_hash}")
    return keys
