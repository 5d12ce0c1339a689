"""Tests of bad input and of the small commands, through the real command line."""

import tomllib
from pathlib import Path

import pytest

from helpers import hydrofleet, json_lines, tone_folders, write_tone


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ({}, [], "No recordings"),
        ({"Tug": 4, "unlabelled": 1}, [], "only one class, Tug"),
        ({"Tug": 2, "Cargo": 2}, [], "Too few vessels"),
        ({"Tug": 3, "Cargo": 3}, ["--set", "train.epoch=1"], "Unknown setting 'train.epoch'"),
        ({"Tug": 3, "Cargo": 3}, ["--sonar", "nowhere"], "nowhere"),
    ],
    ids=["empty", "one class", "few vessels", "unknown key", "no sonar"],
)
def test_a_refused_run_gets_one_message_and_no_store(tmp_path, home, counts, options, message):
    (tmp_path / "data").mkdir()
    result = hydrofleet(
        "run", tone_folders(tmp_path / "data", **counts), *options, "--json", status=2
    )
    (line,) = result.stderr.splitlines()
    assert message in line
    assert result.stdout == ""
    assert not home.exists()


def test_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert hydrofleet("--version").stdout == f"hydrofleet {project['version']}\n"


def test_predict_without_a_model_says_how_to_get_one(tmp_path, home):
    assert (
        "hydrofleet run" in hydrofleet("predict", write_tone(tmp_path / "a.wav"), status=2).stderr
    )
    assert not home.exists()


def test_ingest_summarises_a_set_too_small_to_train_on(tmp_path):
    data = tone_folders(tmp_path / "data", **{"[red]Tug\x1b": 1})
    (data / "broken.wav").touch()
    (summary,) = json_lines(hydrofleet("ingest", data, "--json"))
    assert (summary["recordings"], summary["clips"], len(summary["skipped"])) == (1, 1, 1)
    text = hydrofleet("ingest", data).stdout
    assert "[red]Tug\\x1b" in text
    assert "broken.wav: not readable" in text
