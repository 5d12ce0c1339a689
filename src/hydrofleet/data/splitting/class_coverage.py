"""Moving groups for one run, so that every class is trained on and, if it can be, scored.

The store's ledger never learns of these moves, so correcting a label undoes them. The model's own
ledger does, and the gate scores no model on a group that it trained on.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

from hydrofleet.data.recording import Split
from hydrofleet.data.splitting.ledger import Group, groups_of, stratify_groups, wanted_count


def cover_classes(
    keys: Sequence[Sequence[str]],
    labels: Sequence[str],
    drawn: Sequence[Split],
    shares: Mapping[Split, float],
    *,
    reviewed: Set[str],
    trained: Set[str],
) -> list[Split]:
    """Each item's side for this run.

    `reviewed` are the keys of labels that were not picked at random, and `trained` those that the
    starting weights have learned from.
    """
    numbers, groups = groups_of(keys, labels)
    sides = dict(zip(numbers, drawn, strict=True))
    order = [number for members in stratify_groups(groups).values() for number in members]
    order.sort(key=lambda number: bool(groups[number].keys & reviewed))
    sides |= {number: "train" for number in order if groups[number].keys & trained}
    in_training = Counter(
        label for number in order if sides[number] == "train" for label in groups[number].labels
    )
    for number in order:
        if not all(in_training[label] for label in groups[number].labels):
            sides[number] = "train"
            in_training.update(groups[number].labels)

    def can_leave(group: Group) -> bool:
        return not group.keys & trained and all(in_training[label] > 1 for label in group.labels)

    for label in sorted(in_training):
        members = [number for number in order if label in groups[number].labels]
        random = sum(not groups[number].keys & reviewed for number in members)
        wanted = Counter({side: wanted_count(share, random) for side, share in shares.items()})
        held = Counter(sides[number] for number in members if sides[number] != "train")
        # Sides that are only a little short are left alone, so that scores stay comparable.
        short = len(held) < len(wanted) or 2 * held.total() <= wanted.total()
        missing = list((wanted - held).elements()) if short and len(members) > len(shares) else []
        for number in members:
            if missing and sides[number] == "train" and can_leave(groups[number]):
                sides[number] = side = min(missing, key=held.__getitem__)
                missing.remove(side)
                held[side] += 1
                in_training.subtract(groups[number].labels)
    return [sides[number] for number in numbers]
