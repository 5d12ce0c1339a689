"""Clips of several USVs, matched by their clocks and tracks."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import stored, summary_of, write_tone
from hydrofleet.config.settings import EventSettings, SplitSettings
from hydrofleet.data.dataset import build_dataset
from hydrofleet.data.multiview import find_multiview_samples
from hydrofleet.data.splitting.partition import LEFT_OUT, split_recordings
from hydrofleet.tables.tracks import Track

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def heard(usv, second, clips=1, label="Tug", **known):
    return stored(
        f"{usv}_{NOON + timedelta(seconds=second):%Y%m%dT%H%M%S}Z",
        label,
        usv=usv,
        clips=clips,
        **known,
    )


def moored(km_east, hours=24):
    times = NOON.timestamp() + np.arange(0, 3_600 * hours, 60.0)
    # Astride the date line.
    return Track.of(
        times, np.zeros(len(times)), np.full(len(times), (359.99 + km_east / 111.2) % 360 - 180)
    )


NEAR = {"a": moored(0), "b": moored(3), "c": moored(6)}


@pytest.mark.parametrize(
    ("second", "tracks", "shared"),
    [
        (3, NEAR, True),
        (4, NEAR, False),
        (0, NEAR | {"b": moored(40)}, False),
        (0, {"a": moored(0)}, False),
        (0, NEAR | {"b": Track.of(np.array([0.0, 2e9]), np.zeros(2), np.full(2, 180.0))}, False),
    ],
    ids=["together", "too late", "too far", "no track", "gap in track"],
)
def test_it_takes_both_time_and_place(second, tracks, shared):
    samples = find_multiview_samples([heard("a", 0), heard("b", second)], tracks, EventSettings())
    assert samples == ([[(0, 0), (1, 0)]] if shared else [])


def test_a_line_of_usvs_does_not_chain_in_space():
    assert find_multiview_samples(
        [heard(usv, 0) for usv in "abc"], NEAR, EventSettings(hearing_km=4)
    ) == [[(0, 0), (1, 0)]]


def test_matched_clips_become_views_of_one_sample():
    items = [heard("a", 0, clips=3), heard("b", 6, clips=3)]
    samples = find_multiview_samples(items, NEAR, EventSettings())
    dataset = build_dataset(
        items, split_recordings(items, SplitSettings(), {}, samples), samples, usvs=1
    )
    assert dataset.views(np.arange(6)).tolist() == [[0, -1], [1, 3], [2, 4], [-1, 5]]
    assert len(set(dataset.clips.passage)) == len(set(dataset.clips.group)) == 1


@given(st.integers(0, 59), st.integers(0, 59))
def test_continuous_recordings_neither_chain_nor_leak(b_late, c_late):
    starts = {"a": 0, "b": b_late, "c": c_late}
    items = [
        heard(usv, 60 * minute + late, clips=12, label="" if usv == "c" else "Tug")
        for usv, late in starts.items()
        for minute in range(20)
    ]
    samples = find_multiview_samples(items, NEAR, EventSettings())
    split = split_recordings(items, SplitSettings(block_minutes=2), {}, samples)
    assert len(set(split.groups)) == 10
    assert len(samples) > 200
    for sample in samples:
        assert len({split.splits[index][clip] for index, clip in sample} - {LEFT_OUT}) == 1
    assert {"train", "val", "test"} <= {side for clips in split.splits for side in clips}


def test_a_counter_before_the_time_does_not_part_a_recorders_files():
    items = [stored(f"rec_{minute:04}_20240501_12{minute:02}00", "Tug") for minute in range(5)]
    assert set(split_recordings(items, SplitSettings(), {}).groups) == {0}


def test_some_unlabelled_vessels_are_kept_for_labels_to_come():
    def fleet(labelled):
        return [stored(str(n), "Tug" * (n < labelled), vessel=str(n)) for n in range(100)]

    first = split_recordings(fleet(10), SplitSettings(), {})
    later = split_recordings(fleet(100), SplitSettings(), first.ledger)
    assert later.splits == first.splits
    assert [clips[0] for clips in later.splits].count("val") == 2 + 9
    assert later.changes == {}


def test_tracks_beside_the_data_name_the_usvs_and_join_their_clips(tmp_path):
    rows = []
    for usv, lon in {"North": 0.0, "South": 0.01, "Far": 1.0}.items():
        write_tone(tmp_path / f"Tug/{usv.lower()}/20240501_120000.wav", seconds=10)
        rows += [f"{usv};1.5.2024 12:0{minute}:00;50,0;{lon}" for minute in (0, 1)]
    (tmp_path / "tracks.csv").write_text("\n".join(["USV;Time;Latitude;Longitude", *rows]))
    summary = summary_of(tmp_path)
    assert (summary["usvs"], summary["shared_moments"]) == (["Far", "North", "South"], 2)
    assert summary["sides"]["train"]["Tug"]["groups"] == 2


def test_unlabelled_audio_near_a_held_out_vessel_is_not_trained_on():
    ships = [stored(str(n), "Tug", vessel=str(n)) for n in range(5)]
    passers = [stored(f"near {n}", nearby=(str(n), f"stranger{n}")) for n in range(5)]
    split = split_recordings(ships + passers, SplitSettings(), {})
    assert split.splits[5:] == [
        clips if clips == ["train"] else [LEFT_OUT] for clips in split.splits[:5]
    ]
    assert sum("stranger" in key for key in split.changes) == 3


def test_a_silent_start_does_not_shift_an_events_samples():
    late = heard("b", 0, event="e")
    late.record.shards[0][1][0] = 10.0
    items = [heard("a", 0, clips=3, event="e"), late]
    dataset = build_dataset(items, split_recordings(items, SplitSettings(), {}), usvs=1)
    assert dataset.views(np.arange(4)).tolist() == [[0, -1], [1, -1], [2, 3]]
