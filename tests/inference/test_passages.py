"""Windows to passages, on scores that are made up."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import cut, encoded, tone
from hydrofleet.config.modality import AUDIO
from hydrofleet.inference.archive.files import InputFile, find_files
from hydrofleet.inference.archive.passages import by_time, find_passages
from hydrofleet.inference.predictor import Prediction

CLASSES = ["Background", "Cargo", "Tug"]
SCORES = {
    ".": (0.96, 0.02, 0.02),
    "C": (0.02, 0.96, 0.02),
    "T": (0.02, 0.02, 0.96),
    "c": (0.02, 0.58, 0.4),
    "t": (0.02, 0.4, 0.58),
    "?": (0.02, 0.02, 0.96),  # and novel
}


def windows(text, name="a.wav", hop=5):
    file = InputFile(name, Path(name))
    return [
        (file, Prediction(hop * n, hop * n + 5, False, np.log(SCORES[letter]), 2 * (letter == "?")))
        for n, letter in enumerate(text)
    ]


def passages_in(predictions, **options):
    passages = find_passages(predictions, CLASSES, **options)
    return [(passage.label, passage.start.elapsed, passage.end.elapsed) for passage in passages]


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("......", []),
        ("????????", []),
        ("TT", [("Tug", 0, 10)]),
        ("....T....", []),
        ("...TTTTTT...", [("Tug", 15, 45)]),
        ("...TTT.TTT...", [("Tug", 15, 50)]),
        ("...TTT?TTT...", [("Tug", 15, 50)]),
        ("...TTTCTTT...", [("Tug", 15, 50)]),
        ("TTTTTTTTCCCCCCCC", [("Tug", 0, 40), ("Cargo", 40, 80)]),
        ("t" * 60 + "c" * 90, [("Cargo", 0, 750)]),
        ("TTTT........TTTT", [("Tug", 0, 20), ("Tug", 60, 80)]),
        ("TTTT........" + "T" * 60, [("Tug", 0, 360)]),
    ],
)
def test_smoothing(text, passages):
    assert passages_in(windows(text)) == passages


def test_gap_limits_the_quiet_within_a_passage():
    assert len(passages_in(windows("TTTT........" + "T" * 60), gap=30)) == 2


def test_overlap_does_not_make_an_odd_window_count_for_more():
    assert passages_in(windows("." * 20 + "T" * 5 + "." * 20, hop=1)) == []
    assert len(passages_in(windows("." * 20 + "T" * 25 + "." * 20, hop=1))) == 1


@pytest.mark.parametrize(
    ("second", "count"),
    [
        ("20240502/bow_20240502T000000Z.wav", 1),
        ("20240502/bow_20240502T003000Z.wav", 2),
        ("20240502/aft_20240502T000000Z.wav", 2),
        ("b.wav", 2),
    ],
)
def test_a_passage_runs_on_only_into_its_recorders_next_file(second, count):
    predictions = windows("..TTTT", "20240501/bow_20240501T235930Z.wav") + windows("TTTT..", second)
    first, *_ = passages = find_passages(predictions, CLASSES)
    assert (len(passages), f"{first.start.utc:%T}") == (count, "23:59:40")
    assert first.confidence == pytest.approx(0.96)


def test_two_channels_files_are_not_played_one_after_the_other():
    predictions = windows("TT", "bow_20240501T120000Z_ch1.wav") + windows(
        "TT", "bow_20240501T120000Z_ch2.wav"
    )
    assert passages_in(predictions) == [("Tug", 0, 10), ("Tug", 10, 20)]


def test_several_recorders_passages_are_ordered_by_time():
    names = "plain.wav", "aft_20240502T000000Z.wav", "bow_20240501T000000Z.wav"
    passages = find_passages([row for name in names for row in windows("TT", name)], CLASSES)
    assert [passage.start.file.name for passage in by_time(passages)] == list(reversed(names))


@given(st.lists(st.tuples(st.sampled_from(list(SCORES)), st.integers(1, 30)), max_size=12))
def test_passages_are_ordered_apart_and_cover_every_long_confident_run(runs):
    text = "".join(letter * length for letter, length in runs)
    passages = find_passages(windows(text), CLASSES)
    edges = [at.elapsed for passage in passages for at in (passage.start, passage.end)]
    assert edges == sorted(edges)
    assert all(
        0 < passage.confidence <= 1 and passage.end.elapsed <= 5 * len(text) for passage in passages
    )
    for at in range(len(text)):
        if text[at : at + 5] in ("TTTTT", "CCCCC"):
            assert any(
                passage.start.elapsed < 5 * at + 12 < passage.end.elapsed for passage in passages
            )


@given(st.floats(5, 24), st.sampled_from([0, 1, 2.5, 4.5]))
def test_overlapping_windows_cover_the_file_and_hold_its_own_samples(seconds, overlap):
    samples = tone(300, seconds, 22_050)
    cuts = cut(encoded(samples, 22_050), cover_end=True, overlap=overlap)
    assert cuts[-1].end > seconds - 0.03
    np.testing.assert_allclose(np.diff([window.start for window in cuts[:-1]]), 5 - overlap)
    for window in cuts:
        expected = samples[round(window.start * 22_050) : round(window.end * 22_050)]
        np.testing.assert_allclose(window.samples, expected, atol=0.002)


def test_a_folders_files_come_once_by_recorder_and_time(tmp_path):
    names = ["2.wav", "10.WAV", "aft_20240501T120000Z.wav", "aft_20240501T130000Z.flac"]
    for name in (*names, "notes.txt", "._2.wav", "old.m4a"):
        (tmp_path / name).touch()
    files, skipped = find_files([tmp_path, tmp_path / "2.wav"], modality=AUDIO)
    assert [file.path.name for file in files] == names
    assert [Path(remark.path).name for remark in skipped] == ["old.m4a"]
