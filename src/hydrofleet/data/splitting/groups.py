"""Groups: the recordings that must stay in one split."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hydrofleet.data.multiview import MultiViewClips
from hydrofleet.data.recording import vessel_key
from hydrofleet.data.shards import StoredRecording
from hydrofleet.timestamps.file_names import NameTimestamp
from hydrofleet.util.names import normalise_name


def group_keys(
    stored: Sequence[StoredRecording],
    multiview_samples: Sequence[MultiViewClips],
    *,
    block_minutes: float,
    by_vessel: bool,
    by_source: bool,
    located: bool,
) -> list[list[str]]:
    """Each recording's keys. Two recordings that share any key are in one group.

    Unless tracks have `located` every USV, those that record at the same time may hear one ship.
    """
    blocks = [_time_block(item.recording.timestamp, block_minutes) for item in stored]
    recorders = _recorders(stored)
    clocks = _clock_suffixes(stored, recorders)
    all_keys = []
    for index, excerpt_keys in enumerate(_excerpt_keys(stored)):
        item, block = stored[index], blocks[index]
        recording = item.recording
        keys = {f"file:{file_hash}" for file_hash in (item.record.file_hash, *item.duplicates)}
        keys |= {f"audio:{shard}" for shard, _ in item.record.shards} | excerpt_keys
        if by_vessel:
            keys |= {vessel_key(name) for name in (recording.vessel, recording.mmsi) if name}
        if by_source and recording.source:
            keys.add(f"source:{recording.source}")
        if recording.event:
            keys.add(f"event:{normalise_name(recording.event)}")
        if block:
            names = {recorders[index], normalise_name(recording.usv)} - {""} or {""}
            keys |= {f"block:{name}:{block}{clocks[name]}" for name in names}
        if block and recording.usv and not (located or recording.event):
            keys.add(f"fleet:{block}{clocks[None]}")
        all_keys.append(keys)
    for sample in multiview_samples:
        first = sample[0][0]
        usv = normalise_name(stored[first].recording.usv)
        # Join only within a block, or two USVs' overlapping files would form an endless chain.
        for index, _ in sample:
            if blocks[index] == blocks[first]:
                all_keys[index].add(f"block:{usv}:{blocks[first]}{clocks[usv]}")
    return [sorted(keys) for keys in all_keys]


def _time_block(timestamp: NameTimestamp | None, minutes: float) -> str:
    """The block that a file starts in. Using every block that it spans would chain all files."""
    return f"{minutes:g}:{int(timestamp.time // (60 * minutes))}" if timestamp else ""


def _clock_suffixes(
    stored: Sequence[StoredRecording], recorders: Sequence[str]
) -> Mapping[str | None, str]:
    """The suffix of each recorder's and each USV's block keys. The fleet's suffix is under None.

    Stating a zone shifts files into blocks that the ledger may hold for other files. The suffix
    makes new keys, so that the shifted files do not inherit those other files' splits.
    """
    clocks: defaultdict[str | None, set[str]] = defaultdict(set)
    for item, recorder in zip(stored, recorders, strict=True):
        timestamp, usv = item.recording.timestamp, normalise_name(item.recording.usv)
        if timestamp and timestamp.clock:
            for name in (recorder or usv, usv, None) if usv else (recorder,):
                clocks[name].add(f"@{timestamp.clock}")
    return defaultdict(str, {name: "".join(sorted(suffixes)) for name, suffixes in clocks.items()})


def connected_groups(keys: Sequence[Iterable[str]]) -> list[int]:
    """A group number for each item, equal where a chain of shared keys joins two items."""
    parent = list(range(len(keys)))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    first_with_key: dict[str, int] = {}
    for item, item_keys in enumerate(keys):
        for key in item_keys:
            parent[root(item)] = root(first_with_key.setdefault(key, item))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(item), len(numbers)) for item in range(len(keys))]


def _recorders(stored: Sequence[StoredRecording]) -> list[str]:
    """The text before the time in each file's name, less a final counter if the text is unique."""
    timestamps = {item.recording.path: item.recording.timestamp for item in stored}
    by_path = {
        path: normalise_name(timestamp.recorder) if timestamp else ""
        for path, timestamp in timestamps.items()
    }
    files = Counter(by_path.values())
    names = (by_path[item.recording.path] for item in stored)
    return [name if files[name] > 1 else re.sub(r"(?<![^\W_])\d{1,6}$", "", name) for name in names]


def _excerpt_keys(stored: Sequence[StoredRecording]) -> list[set[str]]:
    """For each recording, the file keys of earlier recordings that share a fingerprint with it.

    The fingerprints are too many to be keys themselves.
    """
    packed = (bytes.fromhex(item.record.fingerprints) for item in stored)
    fingerprints = [np.unique(np.frombuffer(content, np.uint64)) for content in packed]
    owner = np.repeat(np.arange(len(stored)), list(map(len, fingerprints)))
    joined = np.concatenate([np.empty(0, np.uint64), *fingerprints])
    _, first, inverse = np.unique(joined, return_index=True, return_inverse=True)
    earliest = owner[first][inverse]
    shared = owner != earliest
    keys: list[set[str]] = [set() for _ in stored]
    for later, earlier in set(zip(owner[shared].tolist(), earliest[shared].tolist(), strict=True)):
        keys[later].add(f"file:{stored[earlier].record.file_hash}")
    return keys
