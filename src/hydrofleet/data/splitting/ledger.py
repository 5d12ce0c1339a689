"""The ledger: which side each vessel, event and recording is on, for good."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain

from hydrofleet.data.recording import SPLITS, Split
from hydrofleet.data.splitting.groups import connected_groups
from hydrofleet.errors import StorageError
from hydrofleet.storage.formats import digest, read_json, write_json
from hydrofleet.storage.store import Store

Ledger = dict[str, Split]
_PAGES = "ledger"


@dataclass(frozen=True)
class Group:
    keys: frozenset[str]
    labels: frozenset[str]


def draw_splits(
    keys: Sequence[Sequence[str]],
    labels: Sequence[str],
    ledger: Ledger,
    shares: Mapping[Split, float],
    *,
    reserve: float = 0,
) -> list[Split]:
    """A side for each item, given its keys and its label. Items that share a key share a side.

    Groups without labels are held out at `reserve` times the `shares`. If all were trained on,
    no label given to them later could ever add to the validation or test side.
    """
    numbers, groups = groups_of(keys, labels)
    sides = _assign(groups, ledger, shares, reserve)
    return [sides[number] for number in numbers]


def assign_folds(keys: Sequence[Sequence[str]], labels: Sequence[str], folds: int) -> list[int]:
    """A fold for each item, from 0. Whole groups are dealt in turn, class by class."""
    numbers, groups = groups_of(keys, labels)
    order = chain.from_iterable(members for _, members in sorted(stratify_groups(groups).items()))
    dealt = {member: place % folds for place, member in enumerate(order)}
    return [dealt[number] for number in numbers]


def groups_of(
    keys: Sequence[Sequence[str]], labels: Sequence[str]
) -> tuple[list[int], list[Group]]:
    """Each item's group number, and the groups."""
    numbers = connected_groups(keys)
    members = defaultdict(list)
    for item, number in enumerate(numbers):
        members[number].append(item)
    return numbers, [
        Group(
            frozenset(key for item in items for key in keys[item]),
            frozenset(labels[item] for item in items if labels[item]),
        )
        for items in members.values()
    ]


def _assign(
    groups: Sequence[Group], ledger: Ledger, shares: Mapping[Split, float], reserve: float
) -> list[Split]:
    """A side for each group: the ledger's where it has one, else drawn to stratify by class.

    A group that joins several sides takes the one nearest training, as that has been seen.
    A class with too few groups to reach every side goes to training.
    """
    known = [
        min((ledger[key] for key in group.keys if key in ledger), key=SPLITS.index, default=None)
        for group in groups
    ]
    sides: list[Split] = [side or "train" for side in known]
    for label, members in stratify_groups(groups).items():
        if len(members) <= len(shares):
            continue
        wanted = {
            side: wanted_count(share, len(members))
            if label
            else int(reserve * share * len(members))
            for side, share in shares.items()
        }
        count = Counter(known[member] for member in members)
        new = [member for member in members if known[member] is None]
        for member in new if count["train"] else new[1:]:
            if short := [side for side in wanted if count[side] < wanted[side]]:
                sides[member] = min(short, key=lambda side: count[side] / wanted[side])
                count[sides[member]] += 1
    trained = {
        label
        for g, side in zip(groups, sides, strict=True)
        if side == "train"
        for label in g.labels
    }
    for member in range(len(groups)):
        # A class that only held-out groups have could never be learned.
        if known[member] is None and groups[member].labels - trained:
            sides[member] = "train"
            trained |= groups[member].labels
    return sides


def wanted_count(share: float, groups: int) -> int:
    """Of a class's groups, on a held-out side."""
    return max(1, round(share * groups))


def extend_ledger(ledger: Ledger, keys: Sequence[Sequence[str]], sides: Sequence[Split]) -> Ledger:
    """The ledger with these sides added. No key leaves it, and none moves away from training."""
    grown = dict(ledger)
    for own, side in zip(keys, sides, strict=True):
        for key in own:
            _enter(grown, key, side)
    return dict(sorted(grown.items()))


def read_ledger(store: Store) -> Ledger:
    ledger: Ledger = {}
    for page in store.names(_PAGES):
        for key, side in read_json(store.path(page))["sides"].items():
            _enter(ledger, key, side)
    return ledger


def write_ledger(store: Store, changes: Ledger) -> None:
    """As a page of its own, inside a transaction. Pages add up in any order."""
    if not changes:
        return
    # A transaction holds only this machine's runs.
    with store.exclusive() if store.bucket else nullcontext():
        now = read_ledger(store) if store.bucket else {}
        if any(SPLITS.index(now.get(key, own)) < SPLITS.index(own) for key, own in changes.items()):
            raise StorageError(
                "Another machine's run has just put some of these vessels on another side. Run "
                "the command again, and it will follow that split."
            )
        with store.writing(f"{_PAGES}/{digest(changes)}.json") as path:
            write_json(path, {"sides": changes})


def _enter(ledger: Ledger, key: str, side: Split) -> None:
    ledger[key] = min(ledger.get(key, side), side, key=SPLITS.index)


def stratify_groups(groups: Sequence[Group]) -> dict[str, list[int]]:
    """Groups by their rarest class, shuffled by content so that row order is moot."""
    rarity = Counter(label for group in groups for label in group.labels)
    strata = defaultdict(list)
    for member in sorted(range(len(groups)), key=lambda member: digest(max(groups[member].keys))):
        rarest = min(groups[member].labels, key=lambda label: (rarity[label], label), default="")
        strata[rarest].append(member)
    return strata
