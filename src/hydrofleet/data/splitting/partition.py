"""The ways to split: drawn by group, given by a manifest, by fold, or by clip."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress

from hydrofleet.config.settings import SplitSettings
from hydrofleet.data.multiview import MultiViewClips
from hydrofleet.data.recording import SPLITS, Recording, Split, vessel_key
from hydrofleet.data.shards import StoredRecording
from hydrofleet.data.splitting.class_coverage import cover_classes
from hydrofleet.data.splitting.groups import connected_groups, group_keys
from hydrofleet.data.splitting.ledger import Ledger, assign_folds, draw_splits, extend_ledger
from hydrofleet.errors import UserError
from hydrofleet.util.names import NO_VESSEL, normalise_name

LEFT_OUT = "none"
_UNLABELLED_RESERVE = 0.5


@dataclass(frozen=True)
class Partition:
    """Each recording's group, and the split of each of its clips."""

    by: str
    groups: list[int]
    keys: list[list[str]]
    splits: list[list[str]]
    shared_groups: int
    unnamed_ships: int  # how many recordings are labelled as a ship but name no vessel
    ledger: Ledger  # the ledger that is saved with the model
    changes: Ledger  # the entries to add to the store's ledger

    def validation_keys(self) -> dict[int, list[str]]:
        by_group = defaultdict(set)
        for group, keys, splits in zip(self.groups, self.keys, self.splits, strict=True):
            if "val" in splits:
                by_group[group].update(keys)
        return {group: sorted(keys) for group, keys in by_group.items()}


def split_recordings(
    stored: Sequence[StoredRecording],
    settings: SplitSettings,
    ledger: Ledger,
    multiview_samples: Sequence[MultiViewClips] = (),
    *,
    located: bool = True,
    trained: Set[str] = frozenset(),
) -> Partition:
    """Split the recordings. Only the default split, by vessel, reads and extends `ledger`.

    `trained` holds the keys that the run's starting weights were trained on.
    """
    keys_of = partial(
        group_keys,
        stored,
        multiview_samples,
        block_minutes=settings.block_minutes,
        by_source=settings.by != "recording",
        located=located,
    )
    keys = keys_of(by_vessel=True)
    groups = connected_groups(keys)
    labels = [item.recording.label for item in stored]
    recordings = [item.recording for item in stored]
    ships = [item for item in recordings if normalise_name(item.label) not in {"", *NO_VESSEL}]
    unnamed = sum(not ship.vessel for ship in ships)
    shares: dict[Split, float] = {"val": settings.val, "test": settings.test}
    stated = [recording.split for recording in recordings]
    if settings.fold is not None:
        stated = _fold_splits(recordings, keys, settings)
    uses_ledger = settings.by == "vessel" and not any(stated)
    reviewed_keys = compress(keys, (recording.reviewed for recording in recordings))
    reviewed: Ledger = dict.fromkeys(chain.from_iterable(reviewed_keys), "train")
    earlier = reviewed | ledger if uses_ledger else {}
    store_ledger = ledger
    by: str = settings.by
    if by == "clip":
        clip_splits = _split_by_clip(stored, shares)
    else:
        if any(stated):
            by, splits = "given", _complete_splits(stated, labels, keys, shares)
        elif by == "recording":
            splits = draw_splits(keys_of(by_vessel=False), labels, {}, shares)
        else:
            by = "vessel" if 2 * unnamed < len(ships) else "recording"
            drawn = draw_splits(keys, labels, earlier, shares, reserve=_UNLABELLED_RESERVE)
            store_ledger = extend_ledger(earlier, keys, drawn)
            splits = cover_classes(
                keys, labels, drawn, shares, reviewed=reviewed.keys(), trained=trained
            )
        clip_splits = [[splits[index]] * item.record.clips for index, item in enumerate(stored)]
    splits_of_group = defaultdict(set)
    for group, clips in zip(groups, clip_splits, strict=True):
        splits_of_group[group].update(clips)
    nearest_training = [min(clips, key=SPLITS.index) for clips in clip_splits]
    model_ledger = earlier | extend_ledger({}, keys, nearest_training)
    final_splits = _without_straddlers(clip_splits, multiview_samples)
    nearby = _guard_nearby_vessels(recordings, final_splits, model_ledger)
    return Partition(
        by,
        groups,
        keys,
        final_splits,
        shared_groups=sum(len(reached) > 1 for reached in splits_of_group.values()),
        unnamed_ships=unnamed,
        ledger=dict(sorted((nearby | model_ledger).items())),
        changes=dict(
            sorted((nearby | store_ledger).items() - ledger.items() if uses_ledger else ())
        ),
    )


def _without_straddlers(
    splits: list[list[Split]], samples: Sequence[MultiViewClips]
) -> list[list[str]]:
    """If a multi-view sample's clips fell in several splits, keep only those nearest training."""
    remaining: list[list[str]] = [list(clips) for clips in splits]
    for sample in samples:
        nearest = min((splits[index][clip] for index, clip in sample), key=SPLITS.index)
        for index, clip in sample:
            if splits[index][clip] != nearest:
                remaining[index][clip] = LEFT_OUT
    return remaining


def _guard_nearby_vessels(
    recordings: list[Recording], splits: list[list[str]], ledger: Ledger
) -> Ledger:
    """Leave out unlabelled audio near a held-out vessel, and return the nearby vessels trained on.

    Nearby vessels cannot be group keys, as they would join all the groups into one.
    """
    trained: Ledger = {}
    for recording, clips in zip(recordings, splits, strict=True):
        nearby = [vessel_key(name) for name in recording.nearby]
        if "train" in clips and not recording.label:
            if all(ledger.get(key, "train") == "train" for key in nearby):
                trained.update(dict.fromkeys(nearby, "train"))
            else:
                clips[:] = [LEFT_OUT] * len(clips)
    return trained


def fold_names(recordings: Iterable[Recording], settings: SplitSettings) -> list[str]:
    """The folds that the manifest names, or else the numbers from 1 to `settings.folds`."""
    named = {recording.fold for recording in recordings} - {""}
    numbered = map(str, range(1, settings.folds + 1))
    return sorted(named or numbered, key=lambda name: (len(name), name))


def _fold_splits(
    recordings: list[Recording], keys: list[list[str]], settings: SplitSettings
) -> list[Split | None]:
    names, tested = fold_names(recordings, settings), normalise_name(settings.fold or "")
    if tested not in names:
        raise UserError(f"The data has no fold {tested!r}. Set split.fold to {', '.join(names)}.")
    folds = [recording.fold for recording in recordings]
    labels = [recording.label for recording in recordings]
    if not any(folds):
        numbers = assign_folds(keys, labels, len(names))
        folds = [names[n] if label else "" for n, label in zip(numbers, labels, strict=True)]
    if tested not in compress(folds, labels):
        raise UserError(f"Fold {tested} has no labelled recordings. Use fewer folds, or add some.")
    return [None if not fold else "test" if fold == tested else "train" for fold in folds]


def _complete_splits(
    stated: list[Split | None], labels: list[str], keys: list[list[str]], shares: dict[Split, float]
) -> list[Split]:
    """Rows without a split follow their group. A split that no row has is drawn from training."""
    groups = connected_groups(keys)
    furthest: dict[int, Split] = {}
    for split, group in zip(stated, groups, strict=True):
        furthest[group] = max(furthest.get(group, "train"), split or "train", key=SPLITS.index)
    splits = [split or furthest[group] for split, group in zip(stated, groups, strict=True)]
    if absent := {split: share for split, share in shares.items() if split not in splits}:
        rows = [row for row, split in enumerate(splits) if split == "train"]
        drawn = draw_splits([keys[row] for row in rows], [labels[row] for row in rows], {}, absent)
        for row, split in zip(rows, drawn, strict=True):
            splits[row] = split
    return splits


def _split_by_clip(
    stored: Sequence[StoredRecording], shares: dict[Split, float]
) -> list[list[Split]]:
    keys = [[f"clip:{shard}:{start}"] for item in stored for shard, _, start in item.record.places]
    labels = [item.recording.label for item in stored for _ in range(item.record.clips)]
    drawn = iter(draw_splits(keys, labels, {}, shares))
    return [[next(drawn) for _ in range(item.record.clips)] for item in stored]
