"""Drift at the endpoint and in the retraining report."""

from pathlib import Path

import numpy as np
import pytest
import requests
import soundfile
from prometheus_client.parser import text_string_to_metric_families

from helpers import BROAD, encoded, run_steps, serving, tone, write_tone
from hydrofleet.bundle.metadata import Levels
from hydrofleet.inference.drift import RECENT_WINDOWS, Drift, DriftMonitor

pytestmark = pytest.mark.xdist_group("drift")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("drift"), ["path,label,usv"]
    for number in range(32):
        label, hertz = (("Tug", 180), ("Cargo", 540))[number % 2]
        write_tone(root / f"{number}.wav", hertz)
        rows.append(f"{number}.wav,{label},{'bow' if number < 16 else 'aft'}")
    (root / "manifest.csv").write_text("\n".join(rows))
    outcome = run_steps(root / "manifest.csv", root / "home", *BROAD, "split.val=0.3")[1]
    assert (outcome["promoted"], outcome["drift"]) == (True, [])
    return root


def test_the_gauges_forget_what_is_not_recent():
    monitor = DriftMonitor(Levels(low=[-60], high=[-40]))
    assert monitor.drift() == Drift(0, 0, 0, 0)
    monitor.add(0, None, blank=True)
    assert monitor.drift() == Drift(1, 1, 0, 0)
    for novelty, level, drift in (
        (3, -90, (1, 3, 30)),
        (0.5, -50, (0, 0.5, 0)),
        (0.5, -30, (0, 0.5, 10)),
    ):
        for _ in range(RECENT_WINDOWS):
            monitor.add(novelty, np.array([level]))
        assert monitor.drift() == Drift(RECENT_WINDOWS, *drift)


def test_the_endpoint_exports_drift(trained):
    with serving("--usv", "aft", home=trained / "home") as (url, _), requests.Session() as session:
        session.trust_env = False

        def after(samples):
            session.post(url, encoded(samples, 8_000)).raise_for_status()
            text = session.get(url.split("/v1/")[0] + "/metrics").text
            families = text_string_to_metric_families(text)
            gauges = {
                sample.name.removeprefix("hydrofleet_"): sample.value
                for family in families
                for sample in family.samples
                if sample.labels == {"usv": "aft"}
            }
            return Drift(**gauges)

        usual = after(tone(180, 20))
        assert (usual.recent_windows, usual.beyond_limits) == (4, False)
        faint = after(tone(180, 20) / 100)
        assert (faint.drift < 1, round(faint.level_shift_db / 10)) == (True, 4)
        strange = after(np.sign(tone(33, 120)))
        assert (strange.drift > 1, strange.unknown_share > 0.7) == (True, True)


def test_the_retraining_report_shows_drift_for_each_usv(trained):
    write_tone(trained / "same.wav", 180, seconds=20)
    soundfile.write(trained / "humming.wav", np.sign(tone(50, 20)) / 2, 8_000)
    manifest = trained / "more.csv"
    manifest.write_text(
        (trained / "manifest.csv").read_text() + "\nsame.wav,,bow\nhumming.wav,,aft"
    )
    outcome = run_steps(manifest, trained / "home", *BROAD, "split.val=0.3")[1]
    by_usv = {row["usv"]: (row["recent_windows"], row["drifted"]) for row in outcome["drift"]}
    assert by_usv == {"aft": (4, True), "bow": (4, False)}
    assert Path(outcome["report"]).read_text().count("<td>drifted</td>") == 1
