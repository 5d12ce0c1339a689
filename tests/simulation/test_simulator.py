import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import welch

from helpers import snapshot, summary_of
from hydrofleet.errors import UserError
from hydrofleet.simulation.sea import SOUND_SPEED, Sea, propagate, sea_noise
from hydrofleet.simulation.signals import RATE
from hydrofleet.simulation.survey import Survey, simulate
from hydrofleet.simulation.vessels import TYPES, draw_vessel, radiate

CALM = Sea(depth_m=100, wind_ms=1, shipping=0.5, bottom_speed=1.1, rain=False)


def level(signal, low, high):
    hertz, power = welch(signal, RATE, nperseg=RATE // 4)
    return 10 * np.log10(power[(hertz >= low) & (hertz <= high)].mean())


def received(source, ranges, sea=CALM):
    return propagate(
        source, np.broadcast_to(ranges, 7), sea, source_depth_m=5, hydrophone_depth_m=20
    )


def white():
    return np.random.default_rng(0).standard_normal(6 * RATE, np.float32)


def test_neighbouring_types_overlap_in_every_range():
    for one, other in pairwise(TYPES[name] for name in ("Tanker", "Cargo", "Passenger", "Tug")):
        for name in ("shaft_rpm", "knots", "depth_m", "hump_hz", "level_db", "modulation"):
            lows, highs = zip(getattr(one, name), getattr(other, name), strict=True)
            assert max(lows) < min(highs), name


def test_cavitation_has_its_level_and_beats_at_the_blade_rate():
    rng = np.random.default_rng(0)
    vessel = replace(draw_vessel("v", "Tug", rng), machinery=[])
    pressure = radiate(vessel, 1, 10 * RATE, rng).astype(float)
    assert 20 * np.log10(pressure.std()) == pytest.approx(vessel.level_db, abs=1.5)
    beat = np.abs(np.fft.rfft(pressure**2))[1:1_000].argmax() / 10
    assert beat == pytest.approx(vessel.shaft_hz * vessel.blades, abs=0.3)


def test_spreading_lies_between_cylindrical_and_spherical():
    near, far = (level(received(white(), metres), 500, 2_000) for metres in (400.0, 4_000.0))
    assert 10 < near - far < 20


def test_the_surface_cancels_the_frequency_that_lloyds_mirror_predicts():
    signal = received(white(), 100.0, replace(CALM, depth_m=5_000))
    null = SOUND_SPEED / (np.hypot(100, 25) - np.hypot(100, 15))
    assert level(signal, null - 10, null + 10) < level(signal, null / 2 - 10, null / 2 + 10) - 20


def test_an_approaching_vessel_sounds_higher():
    tone = np.sin(2 * np.pi * 1_000 * np.arange(6 * RATE) / RATE).astype(np.float32)
    signal = received(tone, 3_000 - 7.5 * np.arange(7))
    assert np.abs(np.fft.rfft(signal)).argmax() / 4 == pytest.approx(1_005, abs=0.6)


def test_sea_noise_follows_wenz():
    calm, windy = (
        sea_noise(replace(CALM, wind_ms=wind), 4 * RATE, np.random.default_rng(0))
        for wind in (1, 12)
    )
    assert level(windy, 900, 1_100) == pytest.approx(70, abs=5)
    assert level(windy, 900, 1_100) - level(calm, 900, 1_100) > 12


def test_a_survey_is_repeatable_mostly_unlabelled_and_known_to_be_simulated(tmp_path):
    def contents(name, seed):
        simulate(tmp_path / name, Survey(seed=seed, usvs=2, vessels=5, seconds=1, images=1))
        return [content for _, content in sorted(snapshot(tmp_path / name).items())]

    assert contents("a", 0) == contents("b", 0) != contents("c", 1)
    rows = list(csv.DictReader((tmp_path / "a/manifest.csv").read_text().splitlines()))
    assert rows[0]["event"] == rows[1]["event"]
    assert rows[0]["range_m"] != rows[1]["range_m"]
    summary = summary_of(tmp_path / "a")
    assert summary["classes"].keys() == {*TYPES, "Background"}
    assert summary["unlabelled"] > summary["clips"] / 2
    assert (summary["simulated"], summary["split_by"], summary["skipped"]) == (True, "vessel", [])


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "manifest.csv").write_text("mine")
    with pytest.raises(UserError, match="not empty"):
        simulate(tmp_path, Survey())
    assert snapshot(tmp_path) == {tmp_path / "manifest.csv": b"mine"}
