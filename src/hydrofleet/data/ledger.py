"""The ledger: which side each vessel, event and recording is on, for good."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hydrofleet.data.groups import connect
from hydrofleet.data.recording import SIDES, Side
from hydrofleet.store import digest

Ledger = dict[str, Side]
MIN_GROUPS = len(SIDES)


@dataclass(frozen=True)
class _Group:
    keys: frozenset[str]
    labels: frozenset[str]


def draw_sides(
    keys: Sequence[Sequence[str]],
    labels: Sequence[str],
    ledger: Ledger,
    shares: Mapping[Side, float],
) -> list[Side]:
    """A side for each item, given its keys and its label. Items that share a key share a side."""
    numbers = connect(keys)
    members = defaultdict(list)
    for item, number in enumerate(numbers):
        members[number].append(item)
    groups = [
        _Group(
            frozenset(key for item in items for key in keys[item]),
            frozenset(labels[item] for item in items if labels[item]),
        )
        for items in members.values()
    ]
    sides = _assign(groups, ledger, shares)
    return [sides[number] for number in numbers]


def _assign(groups: Sequence[_Group], ledger: Ledger, shares: Mapping[Side, float]) -> list[Side]:
    """A side for each group: the ledger's where it has one, else drawn to stratify by class.

    A group that joins several sides takes the one nearest training, as that has been seen.
    Groups without labels, and classes with too few groups to reach every side, go to training.
    """
    known = [
        min((ledger[key] for key in group.keys if key in ledger), key=SIDES.index, default=None)
        for group in groups
    ]
    sides: list[Side] = [side or "train" for side in known]
    for members in _strata(groups):
        count = Counter(known[member] for member in members)
        new = [member for member in members if known[member] is None]
        spare = new if count["train"] else new[1:]
        if len(members) <= len(shares):
            continue
        wanted = {side: max(1, round(share * len(members))) for side, share in shares.items()}
        for member in spare:
            side = min(wanted, key=lambda side: count[side] / wanted[side])
            if count[side] < wanted[side]:
                sides[member] = side
                count[side] += 1
    trained = {
        label
        for g, side in zip(groups, sides, strict=True)
        if side == "train"
        for label in g.labels
    }
    for member in sorted(range(len(groups)), key=lambda member: known[member] is not None):
        # A class that only held-out groups have could never be learned.
        if groups[member].labels - trained:
            sides[member] = "train"
            trained |= groups[member].labels
    return sides


def record(ledger: Ledger, keys: Sequence[Sequence[str]], sides: Sequence[Side]) -> Ledger:
    """The ledger with these sides added. No key leaves it, and none moves away from training."""
    grown = dict(ledger)
    for own, side in zip(keys, sides, strict=True):
        for key in own:
            grown[key] = min(grown.get(key, side), side, key=SIDES.index)
    return dict(sorted(grown.items()))


def _strata(groups: Sequence[_Group]) -> list[list[int]]:
    """Labelled groups by their rarest class, shuffled by content so that row order is moot."""
    rarity = Counter(label for group in groups for label in group.labels)
    strata = defaultdict(list)
    for member in sorted(range(len(groups)), key=lambda member: digest(max(groups[member].keys))):
        if labels := groups[member].labels:
            strata[min(labels, key=lambda label: (rarity[label], label))].append(member)
    return list(strata.values())
