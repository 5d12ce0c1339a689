"""Groups: the recordings that must stay on one side of a split."""

from collections.abc import Iterable, Sequence

from hydrofleet.data.recording import fold
from hydrofleet.data.shards import Stored
from hydrofleet.data.stamps import read_stamp


def group_keys(stored: Stored, *, block_minutes: float, by_vessel: bool) -> list[str]:
    """What a recording is known by. Two recordings that share any key are in one group."""
    recording, receipt = stored.recording, stored.receipt
    keys = [f"file:{receipt.file_hash}", *(f"audio:{shard}" for shard, _ in receipt.shards)]
    if recording.vessel and by_vessel:
        keys.append(f"vessel:{fold(recording.vessel)}")
    if recording.event:
        keys.append(f"event:{fold(recording.event)}")
    if stamp := read_stamp(recording.path.stem):
        # Only the block that it starts in, or a continuous deployment would chain into one group.
        block = int((stamp.time + recording.start) // (60 * block_minutes))
        recorders = {fold(stamp.recorder), fold(recording.usv)} - {""} or {""}
        keys += [f"block:{recorder}:{block_minutes:g}:{block}" for recorder in sorted(recorders)]
    return keys


def connect(keys: Sequence[Iterable[str]]) -> list[int]:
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
