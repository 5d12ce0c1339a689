"""Moving groups between splits for one run, so that each class is trained on and can be scored.

These moves never enter the store's ledger, so correcting a label undoes them. They do enter the
model's ledger, and the gate never scores a model on a group that it trained on.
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
    """Adjust the `drawn` splits, and return each item's split for this run.

    `reviewed` holds the keys of labels that were not picked at random, and `trained` holds the keys
    that the starting weights were trained on.
    """
    numbers, groups = groups_of(keys, labels)
    splits = dict(zip(numbers, drawn, strict=True))
    order = [number for members in stratify_groups(groups).values() for number in members]
    order.sort(key=lambda number: bool(groups[number].keys & reviewed))
    splits |= {number: "train" for number in order if groups[number].keys & trained}
    in_training = Counter(
        label for number in order if splits[number] == "train" for label in groups[number].labels
    )
    for number in order:
        if not all(in_training[label] for label in groups[number].labels):
            splits[number] = "train"
            in_training.update(groups[number].labels)

    def can_hold_out(group: Group) -> bool:
        return not group.keys & trained and all(in_training[label] > 1 for label in group.labels)

    for label in sorted(in_training):
        members = [number for number in order if label in groups[number].labels]
        unreviewed = sum(not groups[number].keys & reviewed for number in members)
        wanted = Counter(
            {split: wanted_count(share, unreviewed) for split, share in shares.items()}
        )
        held_out = Counter(splits[number] for number in members if splits[number] != "train")
        # Splits that are only a little short stay as they are, so that scores stay comparable.
        short = len(held_out) < len(wanted) or 2 * held_out.total() <= wanted.total()
        missing = (
            list((wanted - held_out).elements()) if short and len(members) > len(shares) else []
        )
        for number in members:
            if missing and splits[number] == "train" and can_hold_out(groups[number]):
                split = splits[number] = min(missing, key=held_out.__getitem__)
                missing.remove(split)
                held_out[split] += 1
                in_training.subtract(groups[number].labels)
    return [splits[number] for number in numbers]
