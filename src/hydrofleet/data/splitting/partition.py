"""The ways to split: drawn by group, given by a manifest, by fold, or by clip."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import chain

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
    """A split: per recording, its group and the side of each of its clips."""

    by: str
    groups: list[int]
    keys: list[list[str]]
    splits: list[list[str]]
    shared_groups: int
    unnamed_ships: int  # labelled recordings of a ship that give no vessel
    ledger: Ledger  # the model's
    changes: Ledger  # to the store's ledger

    def validation_keys(self) -> dict[int, list[str]]:
        found = defaultdict(set)
        for group, keys, sides in zip(self.groups, self.keys, self.splits, strict=True):
            if "val" in sides:
                found[group].update(keys)
        return {group: sorted(keys) for group, keys in found.items()}


def split_recordings(
    stored: Sequence[StoredRecording],
    settings: SplitSettings,
    ledger: Ledger,
    moments: Sequence[MultiViewClips] = (),
    *,
    placed: bool = True,
    trained: Set[str] = frozenset(),
) -> Partition:
    """Only the default split reads and extends `ledger`. The others start their own.

    `trained` holds the keys that the run's starting weights have learned from.
    """
    keys_of = partial(
        group_keys,
        stored,
        moments,
        block_minutes=settings.block_minutes,
        by_source=settings.by != "recording",
        placed=placed,
    )
    keys = keys_of(by_vessel=True)
    groups = connected_groups(keys)
    labels = [item.recording.label for item in stored]
    ships = [
        own.recording
        for own in stored
        if normalise_name(own.recording.label) not in {"", *NO_VESSEL}
    ]
    unnamed = sum(not ship.vessel for ship in ships)
    shares: dict[Split, float] = {"val": settings.val, "test": settings.test}
    named = [item.recording.split for item in stored]
    if settings.fold is not None:
        named = _fold_sides(stored, keys, settings)
    given = any(named)
    continues = settings.by == "vessel" and not given
    chosen = (own for own, item in zip(keys, stored, strict=True) if item.recording.reviewed)
    reviewed: Ledger = dict.fromkeys(chain.from_iterable(chosen), "train")
    earlier = reviewed | ledger if continues else {}
    lasting = ledger
    if settings.by == "clip":
        by, sides = "clip", _by_clip(stored, shares)
    else:
        if given:
            by, each = "given", _given(named, labels, keys, shares)
        elif settings.by == "recording":
            by, each = "recording", draw_splits(keys_of(by_vessel=False), labels, {}, shares)
        else:
            by = "vessel" if 2 * unnamed < len(ships) else "recording"
            drawn = draw_splits(keys, labels, earlier, shares, reserve=_UNLABELLED_RESERVE)
            lasting = extend_ledger(earlier, keys, drawn)
            each = cover_classes(
                keys, labels, drawn, shares, reviewed=reviewed.keys(), trained=trained
            )
        sides = [[side] * item.record.clips for item, side in zip(stored, each, strict=True)]
    reached = defaultdict(set)
    for group, own in zip(groups, sides, strict=True):
        reached[group].update(own)
    grown = earlier | extend_ledger({}, keys, [min(own, key=SPLITS.index) for own in sides])
    kept = _without_straddlers(sides, moments)
    passers_by = _mind_passers_by(stored, kept, grown)
    return Partition(
        by,
        groups,
        keys,
        kept,
        shared_groups=sum(len(own) > 1 for own in reached.values()),
        unnamed_ships=unnamed,
        ledger=dict(sorted((passers_by | grown).items())),
        changes=dict(sorted((passers_by | lasting).items() - ledger.items())) if continues else {},
    )


def _without_straddlers(
    sides: list[list[Split]], moments: Sequence[MultiViewClips]
) -> list[list[str]]:
    """Where a moment's clips fell on several sides, only those nearest training stay."""
    kept: list[list[str]] = [list(own) for own in sides]
    for moment in moments:
        nearest = min((sides[index][clip] for index, clip in moment), key=SPLITS.index)
        for index, clip in moment:
            if sides[index][clip] != nearest:
                kept[index][clip] = LEFT_OUT
    return kept


def _mind_passers_by(
    stored: Sequence[StoredRecording], sides: list[list[str]], ledger: Ledger
) -> Ledger:
    """Leave out unlabelled audio near a held-out vessel. Returns the vessels that are trained on.

    As group keys, passers-by would join all the groups into one.
    """
    heard: Ledger = {}
    for item, clips in zip(stored, sides, strict=True):
        nearby = [vessel_key(name) for name in item.recording.nearby]
        if "train" in clips and not item.recording.label:
            if all(ledger.get(key, "train") == "train" for key in nearby):
                heard.update(dict.fromkeys(nearby, "train"))
            else:
                clips[:] = [LEFT_OUT] * len(clips)
    return heard


def fold_names(recordings: Iterable[Recording], settings: SplitSettings) -> list[str]:
    """The manifest's folds, or else those that groups are dealt into."""
    named = {own.fold for own in recordings} - {""}
    dealt = map(str, range(1, settings.folds + 1))
    return sorted(named or dealt, key=lambda name: (len(name), name))


def _fold_sides(
    stored: Sequence[StoredRecording], keys: list[list[str]], settings: SplitSettings
) -> list[Split | None]:
    recordings = [item.recording for item in stored]
    names, tested = fold_names(recordings, settings), normalise_name(settings.fold or "")
    if tested not in names:
        raise UserError(f"The data has no fold {tested!r}. Set split.fold to {', '.join(names)}.")
    folds = [own.fold for own in recordings]
    if not any(folds):
        labels = [own.label for own in recordings]
        dealt = assign_folds(keys, labels, len(names))
        folds = [names[own] if label else "" for own, label in zip(dealt, labels, strict=True)]
    if not any(own.label for own, name in zip(recordings, folds, strict=True) if name == tested):
        raise UserError(f"Fold {tested} has no labelled recordings. Use fewer folds, or add some.")
    return [None if not own else "test" if own == tested else "train" for own in folds]


def _given(
    named: list[Split | None], labels: list[str], keys: list[list[str]], shares: dict[Split, float]
) -> list[Split]:
    """Rows without a side follow their group out of training. Absent sides are drawn from it."""
    groups = connected_groups(keys)
    furthest: dict[int, Split] = {}
    for own, group in zip(named, groups, strict=True):
        furthest[group] = max(furthest.get(group, "train"), own or "train", key=SPLITS.index)
    sides = [own or furthest[group] for own, group in zip(named, groups, strict=True)]
    if absent := {side: share for side, share in shares.items() if side not in sides}:
        pool = [index for index, side in enumerate(sides) if side == "train"]
        drawn = draw_splits([keys[own] for own in pool], [labels[own] for own in pool], {}, absent)
        for index, side in zip(pool, drawn, strict=True):
            sides[index] = side
    return sides


def _by_clip(stored: Sequence[StoredRecording], shares: dict[Split, float]) -> list[list[Split]]:
    clips = [
        ([f"clip:{shard}:{start}"], item.recording.label)
        for item in stored
        for shard, starts in item.record.shards
        for start in starts
    ]
    drawn = iter(
        draw_splits([keys for keys, _ in clips], [label for _, label in clips], {}, shares)
    )
    return [[next(drawn) for _ in range(item.record.clips)] for item in stored]
