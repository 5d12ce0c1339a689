from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import stored
from hydrofleet.config.settings import Recipe, SplitSettings
from hydrofleet.data.dataset import UNLABELLED, build_dataset
from hydrofleet.data.label_budget import hide_labels
from hydrofleet.data.recording import SPLITS
from hydrofleet.data.splitting.partition import split_recordings
from hydrofleet.data.splitting.pieces import with_sources
from hydrofleet.errors import UserError

names = st.sampled_from(["", "", *"abcdefghijklmnopqrstuvwxyz"])
facts = st.tuples(st.sampled_from(["", "Tug", "Cargo", "Tanker"]), names, names, names)


def recordings(rows, prefix="r"):
    return [
        stored(
            f"{prefix}{number}",
            label,
            vessel=vessel,
            event=event * (number % 3 == 0),
            audio=audio * (number % 4 == 0),
        )
        for number, (label, vessel, event, audio) in enumerate(rows)
    ]


def fleet_of(count, **known):
    return [
        stored(f"{label}{number}", label, vessel=f"{label}{number}", **known)
        for label in ("Cargo", "Tug")
        for number in range(count)
    ]


def sides_of(items, ledger=None, **settings):
    split = split_recordings(items, SplitSettings(**settings), ledger or {})
    return [clips[0] for clips in split.splits], split


@given(st.lists(facts, min_size=1, max_size=60))
def test_nothing_shared_is_in_two_splits_and_every_class_is_trained_on(rows):
    items = recordings(rows)
    sides, split = sides_of(items)
    reached = defaultdict(set)
    for item, side in zip(items, sides, strict=True):
        recording = item.recording
        for key in (
            ("vessel", recording.vessel),
            ("event", recording.event),
            ("audio", item.record.shards[0][0]),
        ):
            reached[key].add(side)
        reached["label", recording.label].add(side)
    assert all(
        len(splits) == 1 for (kind, name), splits in reached.items() if name and kind != "label"
    )
    assert all(
        "train" in splits for (kind, name), splits in reached.items() if name and kind == "label"
    )
    assert split.shared_groups == 0


@given(st.lists(facts, min_size=1, max_size=40), st.lists(facts, max_size=20))
def test_the_stores_ledger_only_grows_and_moves_groups_only_towards_training(first, more):
    ledger = sides_of(recordings(first))[1].changes
    changes = sides_of(recordings(first) + recordings(more, "new"), ledger)[1].changes
    for key in ledger.keys() & changes.keys():
        assert SPLITS.index(changes[key]) < SPLITS.index(ledger[key])


@given(st.lists(facts, min_size=1, max_size=40), st.lists(facts, max_size=20))
def test_a_models_ledger_is_its_split_and_nothing_that_its_start_learned_is_held_out(first, more):
    before, split = sides_of(recordings(first))
    trained = {key for key, side in split.ledger.items() if side == "train"}
    items = recordings(first) + recordings(more, "new")
    later = split_recordings(items, SplitSettings(), split.changes, trained=trained)
    after = [sides[0] for sides in later.splits]
    assert all(new == "train" for old, new in zip(before, after, strict=False) if old == "train")
    for keys, side in zip(later.keys, after, strict=True):
        assert {later.ledger[key] for key in keys} == {side}


@pytest.mark.parametrize("before", ["", "Tug", "Yacht"])
def test_a_class_is_scored_once_it_has_three_vessels_wherever_they_were(before):
    def yachts(label, count):
        return [stored(f"yacht{n}", label, vessel=f"yacht{n}") for n in range(count)]

    ledger = sides_of(fleet_of(10) + yachts(before, 2))[1].changes
    ledger |= dict.fromkeys((f"vessel:yacht{n}" for n in range(3)), "train")
    sides, split = sides_of(fleet_of(10) + yachts("Yacht", 3), ledger)
    assert sorted(sides[20:]) == ["test", "train", "val"]
    assert "test" not in split.changes.values()


PIECES = {
    "a sub-folder each": ("{label}/ship{ship}/{piece}.wav", 8),
    "below a year": ("{label}/2024/{label} {ship}/day{piece}/a.wav", 8),
    "back in other years": ("{label}/202{piece}/{label} {ship}/a.wav", 8),
    "below one site": ("{label}/site of {label}/ship{ship}/{piece}.wav", 8),
    "parts with more in their names": ("{label}/ship{ship}part{piece}of3_16k.wav", 8),
    "a folder for each class": ("{label}/{label}_recordings/{ship}{piece}.wav", 24),
    "clips that are named for their class": ("{label}/{label}_audio_clip_{ship}{piece}.wav", 24),
    "a few recorders": ("{label}/recorder{piece}_{ship}.wav", 24),
    "only years": ("{label}/202{piece}/{ship}.wav", 24),
    "classes that a manifest merged": ("{label} type {ship}/{piece}.wav", 24),
    "numbered parts": ("{label}/{label}{ship}_part{piece}.wav", 8),
    "parts in one folder": ("{label}{ship}-seg-{piece}.wav", 8),
    "a folder for the format": ("{label}/wav/{ship}{piece}.wav", 24),
    "clips that are only numbered": ("{label}/audio_clip_{ship}{piece}.wav", 24),
}


@pytest.mark.parametrize(("pattern", "groups"), PIECES.values(), ids=PIECES)
def test_a_ships_pieces_are_one_group(pattern, groups):
    items = [
        stored(pattern.format(label=label, ship=ship, piece=piece).removesuffix(".wav"), label)
        for label, ship, piece in product(("Cargo", "Tug"), range(4), range(3))
    ]
    known = with_sources([item.recording for item in items], Path())
    items = [replace(item, recording=found) for item, found in zip(items, known, strict=True)]
    assert len(set(sides_of(items)[1].groups)) == groups
    assert len(set(sides_of(items, by="recording")[1].groups)) == 24


def test_a_manifests_ship_folders_are_groups_unless_it_names_several_vessels_in_one():
    def sources(vessels):
        rows = [
            stored(f"audio/{ship}/{piece}", "Tug", vessel=vessel and f"{ship}{vessel}").recording
            for ship, (piece, vessel) in product("abcde", enumerate(vessels))
        ]
        return [recording.source for recording in with_sources(rows, Path())[:3]]

    assert sources(["", ""]) == sources(["x", ""]) == ["tug/a", "tug/a", "tug/b"]
    assert sources(["x", "y"]) == ["", "", ""]


@pytest.mark.parametrize("pattern", ["Tug/31600{}_{}", "Tug/ship{} ({})"])
def test_many_names_with_counters_are_ships(pattern):
    rows = [stored(pattern.format(*pair), "Tug").recording for pair in product(range(5), "12")]
    sources = Counter(recording.source for recording in with_sources(rows, Path()))
    assert list(sources.values()) == [2] * 5


def test_unlabelled_pieces_follow_their_ship():
    names = "Tug/anna/1", "Tug/berta/1", "unlabelled/anna/2", "unlabelled/may/3"
    labels = "Tug", "Tug", "", ""
    found = with_sources(
        [stored(*pair).recording for pair in zip(names, labels, strict=True)], Path()
    )
    assert [recording.source for recording in found] == ["tug/anna", "tug/berta", "tug/anna", ""]


@given(st.integers(3, 30), st.integers(1, 10))
def test_new_vessels_move_no_old_one(count, more):
    _, split = sides_of(fleet_of(count))
    _, later = sides_of(fleet_of(count + more), split.ledger)
    assert split.ledger.items() <= later.ledger.items()


def test_splits_are_stratified_whatever_the_order_of_rows():
    items = fleet_of(10)
    sides, split = sides_of(items)
    assert Counter(sides[:10]) == Counter(sides[10:]) == {"train": 6, "val": 2, "test": 2}
    assert sides_of(items[::-1])[1].ledger == split.ledger
    assert split.by == "vessel"


def test_a_label_that_joins_a_held_out_vessel_to_a_training_one_moves_it():
    items = fleet_of(10)
    sides, split = sides_of(items)
    held, trained = items[sides.index("test")], items[sides.index("train")]
    bridge = stored(
        "bridge", "Cargo", vessel=trained.recording.vessel, audio=held.record.shards[0][0]
    )
    assert sides_of([*items, bridge], split.ledger)[0][sides.index("test")] == "train"


def test_a_held_out_vessel_takes_its_unlabelled_audio_along():
    items = fleet_of(5)
    extra = [
        stored(f"more{n}", vessel=item.recording.vessel.upper()) for n, item in enumerate(items)
    ]
    sides, _ = sides_of(items + extra)
    assert sides[10:] == sides[:10]
    assert "test" in sides


def test_a_recorders_files_are_grouped_by_block_and_do_not_chain():
    times = [f"{hour:02}{minute:02}00" for hour in range(3) for minute in (0, 20, 40)]
    items = [stored(f"{recorder}_20240501_{time}", "Tug") for recorder in "AB" for time in times]
    assert sides_of(items)[1].groups == [group for group in range(6) for _ in range(3)]


def test_a_rare_class_is_trained_on():
    sides, _ = sides_of([*fleet_of(5), stored("x", "Yacht"), stored("y", "Yacht")])
    assert sides[-2:] == ["train", "train"]


def test_it_is_a_split_by_vessel_while_most_ships_have_a_name():
    def split(label, count):
        return sides_of([*fleet_of(2), *(stored(str(n), label) for n in range(count))])[1]

    assert (split("Background", 9).by, split("Background", 9).unnamed_ships) == ("vessel", 0)
    assert (split("Tug", 1).by, split("Tug", 1).unnamed_ships) == ("vessel", 1)
    assert split("Tug", 4).by == "recording"


def test_a_given_split_is_kept_and_validation_is_drawn_from_training():
    items = [
        *fleet_of(5, split="train"),
        stored("t", "Tug", vessel="T", split="test"),
        stored("u", vessel="T"),
    ]
    sides, split = sides_of(items)
    assert Counter(sides[:10]) == {"train": 8, "val": 2}
    assert sides[10:] == ["test", "test"]
    assert (split.by, split.shared_groups, split.changes) == ("given", 0, {})


def test_splits_that_share_a_vessel_are_found_out():
    leak = stored("t", "Tug", vessel="Tug0", split="test")
    assert sides_of([*fleet_of(5, split="train"), leak])[1].shared_groups == 1
    assert sides_of(fleet_of(3, clips=10), by="clip")[1].shared_groups > 0
    one_vessel = [stored(f"r{number}", "Tug", vessel="A") for number in range(5)]
    assert sides_of(one_vessel, by="recording")[1].shared_groups == 1


def test_clips_of_one_event_are_views_of_the_same_samples():
    items = [
        stored("a", "Tug", clips=2, usv="north", event="e"),
        stored("b", "Tug", clips=1, usv="south", event="e"),
        stored("c", "Tug", clips=1, usv="south"),
        stored("d", "Tug", clips=1),
    ]
    dataset = build_dataset(items, sides_of(items)[1], usvs=5)
    assert dataset.usvs == ["north", "south"]
    assert dataset.views(np.arange(5)).tolist() == [[0, 2], [1, -1], [-1, 3], [4, 4]]


@pytest.mark.parametrize(
    ("budget", "smaller", "trained", "checked"),
    [
        ({"label_ratio": 0.001}, {"label_ratio": 0.0001}, 1, 1),
        ({"label_ratio": 0.1}, {"label_ratio": 0.05}, 3, 1),
        ({"label_ratio": 0.5}, {"label_ratio": 0.3}, 15, 5),
        ({}, {"label_ratio": 0.9}, 30, 10),
        ({"labels_per_class": 5}, {"labels_per_class": 2}, 4, 1),
        ({"labels_per_class": 20}, {"labels_per_class": 19}, 15, 5),
    ],
)
def test_a_label_budget_hides_whole_passages_and_counts_validation(
    budget, smaller, trained, checked
):
    items = fleet_of(50, clips=3)

    def labels(settings):
        dataset = build_dataset(items, sides_of(items)[1], usvs=1)
        hide_labels(dataset, Recipe(**settings))
        return dataset, dataset.clips.label != UNLABELLED

    dataset, kept = labels(budget)
    for side, passages in ("train", trained), ("val", checked), ("test", 10):
        assert (
            np.bincount(dataset.clips.label[dataset.labelled(side)]).tolist() == [3 * passages] * 2
        )
    assert set(np.bincount(dataset.clips.recording[kept])) <= {0, 3}
    assert kept[labels(smaller)[1]].all()


@given(st.lists(facts, min_size=1, max_size=40), st.integers(2, 4))
def test_dealt_folds_test_each_label_once_and_keep_groups_whole(rows, folds):
    items = [*recordings(rows), *fleet_of(2)]
    splits = [
        split_recordings(items, SplitSettings(fold=fold + 1, folds=folds), {})
        for fold in range(folds)
    ]
    assert {(split.shared_groups, len(split.changes)) for split in splits} == {(0, 0)}
    for number, item in enumerate(items):
        if item.recording.label:
            assert [split.splits[number][0] for split in splits].count("test") == 1


def test_a_manifests_folds_are_kept_and_their_leaks_counted():
    items = [stored(f"r{n}", "Tug", vessel=f"v{n % 11}", fold="abc"[n % 3]) for n in range(12)]
    split = split_recordings(items, SplitSettings(fold="A"), {})
    assert [clips == ["test"] for clips in split.splits] == [n % 3 == 0 for n in range(12)]
    assert (split.by, split.shared_groups) == ("given", 1)
    with pytest.raises(UserError, match=r"no fold '1'. Set split.fold to a, b, c"):
        split_recordings(items, SplitSettings(fold=1), {})


def test_a_fold_with_nothing_to_test_is_refused():
    with pytest.raises(UserError, match="Fold 5 has no labelled recordings"):
        split_recordings(fleet_of(2), SplitSettings(fold=5), {})


def test_a_segment_is_a_minute_of_one_passage_on_every_usv():
    items = [stored(usv, usv=usv, event="e", clips=13) for usv in "ab"] + [stored("z", clips=2)]
    stretches = build_dataset(items, sides_of(items)[1], usvs=1).segments()
    assert stretches.tolist() == ([1] * 12 + [2]) * 2 + [3, 3]
