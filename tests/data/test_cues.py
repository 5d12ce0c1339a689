"""Traits of the files that give the class away."""

import io
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

from helpers import BROAD, encoded, label_of, request_for, run_steps, summary_of
from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.settings import FrontEnd
from hydrofleet.data.cues import LabelledTraits, find_cues, strata, within_common_band
from hydrofleet.data.traits import ClipTraits, Traits
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.promotion.fair_comparison import fair_front_end
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.runs.drift import drift_since_champion
from hydrofleet.steps.ingest import ingest

CHEAP = *BROAD, "front_end.kind=log-mel", "model.resnext=false"
USUAL = Traits(48_000, 0, 11_025, "lossless", -30, 60)


def sea(seed, seconds=5, hertz=0):
    """At 48 kHz, falling by 6 dB an octave as the sea's noise does."""
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(seconds * 48_000))
    noise = np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)), 100 * seconds))
    line = np.sin(2 * np.pi * hertz * np.arange(len(noise)) / 48_000)
    return 0.05 * (noise / noise.std() + line)


def two_classes(root, *, rate=48_000, gain=1, seconds=5, suffix="wav", hertz=0, change=np.copy):
    """The same kind of sound, but for `hertz`, with class B saved in its own way."""
    for label in "AB":
        (root / label).mkdir(parents=True)
    for number in range(20):
        soundfile.write(root / f"A/{number}.wav", sea(number), 48_000)
        samples = gain * soxr.resample(sea(100 + number, seconds, hertz), 48_000, rate)
        soundfile.write(root / f"B/{number}.{suffix}", change(samples), rate)
    return root


def filtered(order, hertz, kind):
    return partial(sosfilt, butter(order, hertz, kind, fs=48_000, output="sos"))


def common_band(examples):
    return within_common_band(examples, FrontEnd()).max_hz


@pytest.mark.parametrize(
    ("saved", "states"),
    [
        ({}, {}),
        ({"suffix": "flac"}, {}),
        ({"hertz": 180}, {}),
        ({"hertz": 1_000}, {}),
        ({"rate": 44_100}, {"sample rate": "removed"}),
        ({"rate": 16_000}, {"sample rate": "removed", "bandwidth": "removed"}),
        ({"gain": 0.3}, {"level": "removed"}),
        ({"gain": 0.002}, {"level": "removed", "bandwidth": "removed"}),
        ({"seconds": 15}, {"length": "removed"}),
        ({"seconds": 2}, {"length": "strong"}),
        ({"suffix": "mp3"}, {"codec": "strong"}),
        ({"change": filtered(4, 3_000, "low")}, {"bandwidth": "removed"}),
        ({"change": filtered(8, 400, "high")}, {"low cut-off": "removed", "level": "removed"}),
        (
            {"seconds": 4, "change": lambda x: np.pad(x, (0, 48_000))},
            {"length": "strong", "level": "removed"},
        ),
    ],
)
def test_ingest_finds_each_cue(tmp_path, saved, states):
    cues = summary_of(two_classes(tmp_path / "data", **saved))["cues"]
    assert {cue["trait"]: cue["state"] for cue in cues} == states


@given(st.floats(20, 3_900), st.floats(0, 60))
def test_a_strong_line_is_no_filter(hertz, decibels):
    noise = 0.3 * 10 ** (-decibels / 20) * np.random.default_rng(0).standard_normal(40_000)
    content = encoded(noise + np.sin(2 * np.pi * hertz * np.arange(40_000) / 8_000), 8_000)
    with open_audio(io.BytesIO(content)) as sound:
        traits = ClipTraits.measure(next(cut_windows(sound)).samples, sound)
    assert traits.low_hz == 0
    assert traits.high_hz > 3_500


def test_labels_that_go_only_with_a_rate_are_learned_no_better_than_chance(tmp_path, home):
    data = two_classes(tmp_path / "data", rate=16_000)
    _, outcome = run_steps(data, home, *CHEAP)
    assert outcome["reason"].startswith("No better than chance")
    assert any("it hears only up to 5,792 Hz" in note for note in outcome["notes"])
    _, outcome = run_steps(data, home, *CHEAP, "front_end.max_hz=11025")
    assert outcome["metrics"]["fleet"]["accuracy"] == 1
    assert not outcome["promoted"]
    assert "The bandwidth alone tells" in outcome["reason"]


def test_a_real_difference_is_learned_within_the_common_band_and_holds_at_any_rate(tmp_path, home):
    job, outcome = run_steps(two_classes(tmp_path / "data", rate=16_000, hertz=300), home, *CHEAP)
    assert outcome["promoted"]
    for label, hertz, rate in ("A", 0, 16_000), ("B", 300, 48_000):
        samples = soxr.resample(sea(999, hertz=hertz), 48_000, rate)
        soundfile.write(file := tmp_path / "swapped.wav", samples, rate)
        assert label_of(Bundle.open(find_bundle(job.store, "1")), file.read_bytes()) == label


def test_a_new_common_band_is_no_drift_and_no_handicap_for_the_champion(tmp_path, home):
    data = two_classes(tmp_path / "data", hertz=9_000)
    assert run_steps(data, home, *CHEAP)[1]["promoted"]
    for number in range(60):
        narrow = soxr.resample(sea(200 + number), 48_000, 16_000)
        soundfile.write(data / f"A/new{number}.wav", narrow, 16_000)
    job, _ = run_steps(data, home, *CHEAP)
    champion = Bundle.open(find_bundle(job.store, "1"))
    assert job.recipe.front_end.max_hz == 5_792
    assert fair_front_end(job, champion, [0, 1]).max_hz is None
    for path in data.glob("A/new*"):
        soundfile.write(path, sea(int(path.stem[3:]) + 300), 48_000)
    job = ingest(request_for(data, home, *CHEAP, "front_end.max_hz=3000"))
    assert [usv["drifted"] for usv in drift_since_champion(job)] == [False]


def test_a_champion_that_learned_a_bandwidth_is_compared_without_it(tmp_path, home):
    data = two_classes(tmp_path / "data", rate=16_000)
    run_steps(data, home, *CHEAP, "front_end.max_hz=11025")
    job = ingest(request_for(data, home, *CHEAP))
    cheat = Bundle.open(find_bundle(job.store, "1"))
    assert fair_front_end(job, cheat, [0, 1]).max_hz == 5_792


def test_labels_that_go_with_a_codec_are_not_promoted(tmp_path, home):
    _, outcome = run_steps(two_classes(tmp_path / "data", suffix="ogg"), home, *CHEAP)
    assert not outcome["promoted"]
    assert "The codec alone tells" in outcome["reason"]


def examples(traits_of, labels="AB", groups=100):
    return [
        LabelledTraits(traits_of(label, number), label, number + groups * place)
        for place, label in enumerate(labels)
        for number in range(groups)
    ]


def test_one_narrow_recording_does_not_set_the_common_band():
    def traits(label, number):
        return replace(USUAL, rate=48_000 if label == "A" else 16_000 if number else 2_000)

    assert common_band(examples(traits)) == 5_792


def test_one_class_among_many_is_found():
    found = find_cues(
        examples(lambda label, _: replace(USUAL, codec=str(label == "F")), "ABCDEFGHIJ", 4),
        FrontEnd(),
    )
    assert [(cue.trait, cue.label, cue.state) for cue in found] == [("codec", "F", "strong")]


def test_a_perfect_cue_counts_on_as_few_groups_as_the_gate_needs():
    rates = dict(zip("ABCD", (4_000, 8_000, 16_000, 44_100), strict=True))
    few = examples(lambda label, _: replace(USUAL, rate=rates[label]), "ABCD", 2)
    assert common_band(few) == 1_448


def test_a_weak_cue_divides_the_recordings_into_strata():
    def traits(label, number):
        return replace(USUAL, codec=str(number < (70 if label == "A" else 30)))

    found = find_cues(both := examples(traits), FrontEnd())
    assert [(cue.state, round(cue.accuracy, 2)) for cue in found] == [("weak", 0.7)]
    assert np.bincount(strata([one.traits for one in both], found, FrontEnd())).tolist() == [
        100,
        100,
    ]


@given(st.lists(st.tuples(st.sampled_from([8_000, 48_000]), st.floats(1, 99)), min_size=1))
def test_traits_that_all_classes_share_are_no_cue(kinds):
    def traits(_, number):
        return replace(USUAL, rate=kinds[number][0], seconds=kinds[number][1])

    alike = examples(traits, groups=len(kinds))
    assert (common_band(alike), find_cues(alike, FrontEnd())) == (None, [])
