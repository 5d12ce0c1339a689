"""Choosing what to label, and getting the labels back."""

import shutil

import crowsetta
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from helpers import (
    BROAD,
    hydrofleet,
    json_lines,
    listing_of,
    request_for,
    run_steps,
    tone,
    write_tone,
)
from hydrofleet.config.recipe import load_recipe
from hydrofleet.errors import UserError
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.review.acquisition import Stretches, choose
from hydrofleet.review.rounds import write_round
from hydrofleet.steps.ingest import ingest
from hydrofleet.storage.store import open_store
from recorders import noise, xwav

pytestmark = pytest.mark.xdist_group("review")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two USVs hear every passage. The unlabelled ones include the labelled vessels' returns."""
    root, rows = tmp_path_factory.mktemp("review"), ["path,label,vessel,usv,event"]
    for number in range(26):
        label, hertz = (("Tug", 180), ("Cargo", 540))[number % 2]
        vessel = f"vessel-{number % 20}"
        label, seconds = (label, 5) if number < 10 else ("", 130 if number == 10 else 10)
        for usv in "bow", "aft":
            write_tone(root / f"data/{usv}/{number}.wav", hertz + number * (not label), seconds)
            rows.append(f"{usv}/{number}.wav,{label},{vessel},{usv},passage-{number}")
    (root / "data/manifest.csv").write_text("\n".join(rows))
    run_steps(root / "data", root / "home", *BROAD)
    return root


@pytest.fixture
def data(trained, tmp_path, home):
    shutil.copytree(trained / "home", home)
    return shutil.copytree(trained / "data", tmp_path / "data")


def review(data, **options):
    store = open_store()
    return write_round(data, store, load_recipe("default"), find_bundle(store, "latest"), **options)


def splits_by_path(job):
    paths, clips = job.load("recordings")["paths"], job.data.clips
    return {paths[row]: split for row, split in zip(clips.recording, clips.split, strict=True)}


def fill(table, label):
    table.write_text(
        table.read_text().replace("?", label).replace("11025.0\t\t", f"11025.0\t{label}\t")
    )


def test_an_excerpt_ends_at_a_pause(data, tmp_path):
    (folder := tmp_path / "harp").mkdir()
    (folder / "a.x.wav").write_bytes(xwav({0: noise(10), 600: noise(10, seed=1)}))
    offered = review(folder, count=5)["stretches"]
    assert sorted((row["start"], row["end"]) for row in offered) == [(0, 10), (10, 20)]


def test_it_offers_every_open_segment_once_and_none_that_is_held_out(data, home):
    splits = splits_by_path(ingest(request_for(data, home)))
    unlabelled = {
        str(recording.path) for recording in listing_of(data).recordings if not recording.label
    }
    assert {splits[path] for path in unlabelled} > {"train"}
    (first,) = json_lines(hydrofleet("review", data, "--model", "latest", "--count", 4, "--json"))
    offered = first["stretches"] + review(data, count=1_000)["stretches"]
    starts = [(row["path"].rsplit("/")[-1], row["start"]) for row in offered]
    assert len(set(starts)) == len(starts)
    trainable = {path.rsplit("/")[-1] for path in unlabelled if splits[path] == "train"}
    assert {name for name, _ in starts} == trainable
    with pytest.raises(UserError, match="Nothing is left"):
        review(data, count=1)
    for row in first["stretches"]:
        excerpt, rate = soundfile.read(data / "review/round-1" / row["audio"])
        start, end = round(row["start"] * rate), round(row["end"] * rate)
        source = soundfile.read(row["path"])[0][start:end]
        assert np.corrcoef(excerpt, source)[0, 1] > 0.9999


def test_filled_tables_label_every_usvs_recording_and_stay_in_the_training_split(data, home):
    before = ingest(request_for(data, home)).data
    raven, audacity, _ = review(data, count=3)["stretches"]
    folder = data / "review/round-1"
    assert ingest(request_for(data, home)).data.digest() == before.digest()
    fill(table := folder / "round-1-001.Table.1.selections.txt", "tug")
    assert crowsetta.formats.bbox.Raven.from_file(table).to_bbox()[0].label == "tug"
    fill(folder / "round-1-002.txt", "Ferry")
    (folder / "round-1-002.wav").unlink()
    moved = data.rename(data.with_name("moved"))
    job = ingest(request_for(moved, home))
    gained = sum(row["end"] - row["start"] for row in (raven, audacity)) * 2 / 5
    assert len(job.data.labelled("train")) == len(before.labelled("train")) + gained
    assert job.data.classes == ["Cargo", "Ferry", "Tug"]
    assert len(job.data.clips.row) == len(before.clips.row)
    assert (job.data.views(job.data.labelled("train")) >= 0).all()
    assert [remark["reason"] for remark in job.summary["flagged"]] == ["'Ferry' is a new class"]
    assert job.summary["skipped"] == []


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("Tug\n", "changed, and gives no label"),
        ("0\t5\tTug?\n", "changed, and gives no label"),
        ("0\t5\tnot sure\n", "changed, and gives no label"),
        ("0\t5\tTug or Cargo\n", "names no one class"),
        ("500\t505\tTug\n", "changed, and gives no label"),
        ("0\t5\tCarg\n", "a slip for 'cargo'"),
    ],
)
def test_a_table_that_gives_no_label_says_so(data, typed, reason):
    review(data, count=1)
    (data / "review/round-1/round-1-001.txt").write_text(typed)
    listing = listing_of(data)
    assert [reason in remark.reason for remark in listing.skipped] == [True]
    assert not any(recording.reviewed for recording in listing.recordings)


def test_reviewed_labels_are_held_out_only_as_far_as_scoring_their_class_needs(data, tmp_path):
    review(data, count=1_000)
    for table in data.glob("review/round-1/*[0-9].txt"):
        fill(table, "Ferry")
    job = ingest(request_for(data, tmp_path / "new"))
    ferries = job.data.clips.label == job.data.classes.index("Ferry")
    groups = {
        split: len(set(job.data.clips.group[ferries & (job.data.clips.split == split)]))
        for split in ("train", "val", "test")
    }
    assert (groups["val"], groups["test"]) == (1, 1)
    assert groups["train"] > 6
    (data / "review/round-1/review.json").unlink()
    with pytest.raises(UserError, match=r"review.json is damaged or missing. Restore it.$"):
        listing_of(data)


def test_a_typo_in_the_first_label_does_not_name_a_new_class(data):
    review(data, count=4)
    for number, table in enumerate(sorted(data.glob("review/round-1/*[0-9].txt"))):
        fill(table, "Ferry" if number else "Fery")
    labels = [recording.label for recording in listing_of(data).recordings]
    assert {"Ferry", "Fery"} & set(labels) == {"Ferry"}


def test_part_of_an_excerpt_is_labelled_at_its_own_time_on_every_usv(data, tmp_path):
    """One USV changes file half way through the other's."""
    fixes = [f"{usv},2024-05-01T12:0{n}:00Z,49,-123" for usv in ("bow", "aft") for n in (0, 2)]
    for name, seconds in (
        ("bow_20240501T120000Z", 60),
        ("aft_20240501T120000Z", 30),
        ("aft_20240501T120030Z", 30),
    ):
        write_tone(tmp_path / f"sea/{name}.wav", seconds=seconds)
    (tmp_path / "sea/tracks.csv").write_text("\n".join(["usv,time,lat,lon", *fixes]))
    review(tmp_path / "sea", count=1)
    (tmp_path / "sea/review/round-1/round-1-001.txt").write_text(
        "0.1\t40\tCargo\n40\t59.8\tTug\n50\t50\tFerry"
    )
    segments = [
        (recording.path.stem[-7:-1], recording.label, recording.start, recording.end)
        for recording in listing_of(tmp_path / "sea").recordings
    ]
    aft = [("120000", "Cargo", 0, 30), ("120030", "Cargo", 0, 10), ("120030", "Tug", 10, 30)]
    assert segments == [*aft, ("120000", "Cargo", 0, 40), ("120000", "Tug", 40, 60)]


def test_an_excerpt_is_of_its_recordings_channel_and_an_mmsi_names_its_vessel(data, tmp_path):
    (sea := tmp_path / "sea").mkdir()
    channels = np.stack([tone(200, 10), tone(900, 10, seed=1)], axis=1)
    soundfile.write(sea / "a.wav", channels, 8_000)
    (sea / "manifest.csv").write_text("path,channel\na.wav,2\n")
    review(sea, count=1)
    excerpt, _ = soundfile.read(sea / "review/round-1/round-1-001.wav")
    assert np.corrcoef(excerpt, channels[:, 1])[0, 1] > 0.999
    (sea / "review/round-1/round-1-001.txt").write_text("0\t10\tTug\n2\t8\t316001234\n")
    (recording,) = listing_of(sea).recordings
    assert (recording.label, recording.vessel, recording.channel) == ("Tug", "316001234", 2)


def test_a_round_kept_elsewhere_is_named_by_a_setting(data, tmp_path):
    outcome = review(data / "manifest.csv", count=1, out=tmp_path / "rounds")
    fill(tmp_path / "rounds/round-1/round-1-001.txt", "Ferry")
    listing = listing_of(data, f"data.review={outcome['setting']}")
    labels = [recording.label for recording in listing.recordings]
    assert labels.count("Ferry") == 2
    with pytest.raises(UserError, match="holds excerpts for review"):
        listing_of(tmp_path / "rounds/round-1")
    with pytest.raises(UserError, match="No rounds of review"):
        listing_of(data, "data.review=nowhere")


def test_like_finds_the_same_sound_anywhere_and_writes_only_what_is_open(data, tmp_path):
    rows = review(data, count=40, like=write_tone(tmp_path / "example.wav", 180))["stretches"]
    assert rows[0]["status"] == "labelled Tug"
    assert rows[0]["likeness"] > rows[-1]["likeness"]
    assert {row["status"] for row in rows} >= {"open", "held out"}
    assert [bool(row["audio"]) for row in rows] == [row["status"] == "open" for row in rows]


def predictions(embeddings, scores, disagreement=None):
    return Stretches(
        normalize(embeddings),
        scores,
        torch.zeros(len(scores)) if disagreement is None else disagreement,
    )


def test_it_prefers_uncertain_disputed_and_dissimilar_segments():
    all_four = torch.ones(4, dtype=torch.bool)
    confident, uncertain = [0.99, 0.01], [0.5, 0.5]
    options = {"open_": all_four, "labelled": ~all_four}
    apart, twins = torch.eye(4), torch.eye(4)[[0, 0, 0, 1]]
    third_uncertain = torch.tensor([confident, confident, uncertain, confident])
    assert choose(predictions(apart, third_uncertain), **options, count=1) == [2]
    tied = torch.tensor([uncertain] * 4)
    assert choose(predictions(apart, tied, torch.tensor([0, 0.5, 0, 0])), **options, count=1) == [1]
    assert 3 in choose(predictions(twins, tied), **options, count=2)
    known = torch.tensor([True, False, False, False])
    assert choose(predictions(twins, tied), open_=~known, labelled=known, count=1) == [3]


def test_disagreement_is_between_usvs_and_not_between_clips():
    segment, usv = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 0])
    pooled = Stretches.pooled(segment, usv, torch.eye(4), torch.eye(2).repeat(2, 1))
    assert pooled.disagreement.tolist() == [0.5, 0]


@given(st.lists(st.sampled_from("olh"), min_size=1, max_size=30), st.integers(1, 40))
def test_picks_are_distinct_and_open(kinds, count):
    generator = torch.Generator().manual_seed(count)
    embeddings, logits = torch.randn(2, len(kinds), 3, generator=generator).round()
    masks = {
        name: torch.tensor([kind == name[0] for kind in kinds]) for name in ("open_", "labelled")
    }
    picks = choose(predictions(embeddings, logits.softmax(1)), **masks, count=count)
    assert len(set(picks)) == len(picks) == min(count, kinds.count("o"))
    assert all(kinds[pick] == "o" for pick in picks)
