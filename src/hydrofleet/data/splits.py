"""The three ways to split: drawn by group, given by a manifest, or by clip."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hydrofleet.data.groups import connect, group_keys
from hydrofleet.data.ledger import Ledger, draw_sides, record
from hydrofleet.data.recording import SIDES, Side, fold
from hydrofleet.data.shards import Stored
from hydrofleet.settings import Split

_NO_VESSEL = {"background", "ambient", "noise"}


@dataclass(frozen=True)
class Sides:
    """A split: per recording, its group and the side of each of its clips."""

    by: str
    groups: list[int]
    sides: list[list[Side]]
    ledger: Ledger
    shared_groups: int
    kept: bool  # whether this split continues the store's ledger


def split_recordings(stored: Sequence[Stored], settings: Split, ledger: Ledger) -> Sides:
    """Only the default split reads and extends `ledger`. The others start their own."""

    def keys_of(by_vessel: bool) -> list[list[str]]:
        minutes = settings.block_minutes
        return [group_keys(item, block_minutes=minutes, by_vessel=by_vessel) for item in stored]

    keys = keys_of(by_vessel=True)
    groups = connect(keys)
    labels = [item.recording.label for item in stored]
    shares: dict[Side, float] = {"val": settings.val, "test": settings.test}
    given = any(item.recording.split for item in stored)
    kept = settings.by == "vessel" and not given
    if settings.by == "clip":
        by, sides = "clip", _by_clip(stored, shares)
    else:
        if given:
            by, each = "given", _given(stored, keys, shares)
        elif settings.by == "recording":
            by, each = "recording", draw_sides(keys_of(by_vessel=False), labels, {}, shares)
        else:
            by = "vessel" if _vessels_known(stored) else "recording"
            each = draw_sides(keys, labels, ledger, shares)
        sides = [[side] * item.receipt.clips for item, side in zip(stored, each, strict=True)]
    reached = defaultdict(set)
    for group, own in zip(groups, sides, strict=True):
        reached[group].update(own)
    nearest = [min(own, key=SIDES.index) for own in sides]
    grown = record(ledger if kept else {}, keys, nearest)
    shared = sum(len(own) > 1 for own in reached.values())
    return Sides(by, groups, sides, grown, shared, kept)


def _given(
    stored: Sequence[Stored], keys: list[list[str]], shares: dict[Side, float]
) -> list[Side]:
    """Rows without a side follow their group out of training. Absent sides are drawn from it."""
    groups = connect(keys)
    furthest: dict[int, Side] = {}
    for item, group in zip(stored, groups, strict=True):
        own = item.recording.split or "train"
        furthest[group] = max(furthest.get(group, own), own, key=SIDES.index)
    sides = [item.recording.split or furthest[g] for item, g in zip(stored, groups, strict=True)]
    if absent := {side: share for side, share in shares.items() if side not in sides}:
        pool = [index for index, side in enumerate(sides) if side == "train"]
        labels = [stored[index].recording.label for index in pool]
        drawn = draw_sides([keys[index] for index in pool], labels, {}, absent)
        for index, side in zip(pool, drawn, strict=True):
            sides[index] = side
    return sides


def _by_clip(stored: Sequence[Stored], shares: dict[Side, float]) -> list[list[Side]]:
    clips = [
        ([f"clip:{shard}:{start}"], item.recording.label)
        for item in stored
        for shard, starts in item.receipt.shards
        for start in starts
    ]
    drawn = iter(draw_sides([keys for keys, _ in clips], [label for _, label in clips], {}, shares))
    return [[next(drawn) for _ in range(item.receipt.clips)] for item in stored]


def _vessels_known(stored: Sequence[Stored]) -> bool:
    """Whether every labelled ship has a name. One without may be any of the others."""
    ships = [
        item.recording
        for item in stored
        if item.recording.label and fold(item.recording.label) not in _NO_VESSEL
    ]
    return bool(ships) and all(recording.vessel for recording in ships)
