"""The ledger: the permanent record of which split each vessel, event and recording is in."""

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
    """Draw a split for each item from its keys and label. Items that share a key share a split.

    Unlabelled groups are held out at `reserve` times the `shares`. If all were trained on, labels
    that they get later could never add to the validation or test split.
    """
    numbers, groups = groups_of(keys, labels)
    splits = _assign(groups, ledger, shares, reserve)
    return [splits[number] for number in numbers]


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
    """Give each group its split in the ledger, or else draw a split, stratified by class.

    A group with keys in several splits takes the split nearest training, which a model has used.
    A class with too few groups for every split goes to training.
    """
    known = [
        min((ledger[key] for key in group.keys if key in ledger), key=SPLITS.index, default=None)
        for group in groups
    ]
    splits: list[Split] = [split or "train" for split in known]
    for label, members in stratify_groups(groups).items():
        if len(members) <= len(shares):
            continue
        if label:
            wanted = {split: wanted_count(share, len(members)) for split, share in shares.items()}
        else:
            wanted = {split: int(reserve * share * len(members)) for split, share in shares.items()}
        count = Counter(known[member] for member in members)
        new = [member for member in members if known[member] is None]
        for member in new if count["train"] else new[1:]:
            if short := [split for split in wanted if count[split] < wanted[split]]:
                splits[member] = min(short, key=lambda split: count[split] / wanted[split])
                count[splits[member]] += 1
    in_training = (group for group, split in zip(groups, splits, strict=True) if split == "train")
    trained = {label for group in in_training for label in group.labels}
    for member, group in enumerate(groups):
        # A class that only held-out groups have could never be learned.
        if known[member] is None and group.labels - trained:
            splits[member] = "train"
            trained |= group.labels
    return splits


def wanted_count(share: float, groups: int) -> int:
    """How many of a class's `groups` a held-out split should get."""
    return max(1, round(share * groups))


def extend_ledger(ledger: Ledger, keys: Sequence[Sequence[str]], splits: Sequence[Split]) -> Ledger:
    """A copy of the ledger with these splits added. No key is removed or moved out of training."""
    extended = dict(ledger)
    for item_keys, split in zip(keys, splits, strict=True):
        for key in item_keys:
            _enter(extended, key, split)
    return dict(sorted(extended.items()))


def read_ledger(store: Store) -> Ledger:
    ledger: Ledger = {}
    for page in store.names(_PAGES):
        for key, split in read_json(store.path(page))["sides"].items():
            _enter(ledger, key, split)
    return ledger


def write_ledger(store: Store, changes: Ledger) -> None:
    """Write `changes` as a new page. Call this in a transaction. Pages merge in any order."""
    if not changes:
        return
    # A transaction locks out only this machine's runs.
    with store.exclusive() if store.bucket else nullcontext():
        current = read_ledger(store) if store.bucket else {}
        rank = SPLITS.index
        if any(rank(current.get(key, split)) < rank(split) for key, split in changes.items()):
            raise StorageError(
                "Another machine's run has just put some of these vessels in another split. Run "
                "the command again, and it will follow that split."
            )
        with store.writing(f"{_PAGES}/{digest(changes)}.json") as path:
            write_json(path, {"sides": changes})


def _enter(ledger: Ledger, key: str, split: Split) -> None:
    ledger[key] = min(ledger.get(key, split), split, key=SPLITS.index)


def stratify_groups(groups: Sequence[Group]) -> dict[str, list[int]]:
    """Stratify the groups by their rarest class, in an order that does not depend on row order."""
    counts = Counter(label for group in groups for label in group.labels)
    strata = defaultdict(list)
    for member in sorted(range(len(groups)), key=lambda member: digest(max(groups[member].keys))):
        rarest = min(groups[member].labels, key=lambda label: (counts[label], label), default="")
        strata[rarest].append(member)
    return strata
