"""Today's code works with the first release's store, bundles and documented Python names."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from helpers import BROAD, TINY_OPTIONS, environment, hydrofleet, json_lines, options, tone_folders
from hydrofleet.bundle.fusion_weights import read_fuser, read_sender
from hydrofleet.bundle.metadata import METADATA, read_metadata
from hydrofleet.config.clip import RATE
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.formats import digest, read_json
from hydrofleet.storage.store import Store

CHECKOUT = Path(__file__).parents[2]
FIRST_RELEASE = "a58f7f5"
PACKAGES = "src", "components", "pipelines", "serving"
SETTINGS = *TINY_OPTIONS, *options(*BROAD, "front_end.kind=log-mel"), "--usvs", 2
# This runs in the first release, so it uses the names of that release.
FUSE = """
import pathlib, sys, torch
from hydrofleet.bundle import Bundle
bundle = Bundle.open(pathlib.Path(sys.argv[1]))
hidden, logits = torch.randn(2, 9, bundle.card.widths[0]), torch.randn(2, 9, 2)
vectors = torch.stack(list(map(bundle.sender("usv-1"), hidden, logits)), dim=1)
fused = bundle.fuser()(vectors, torch.ones(9, 2, dtype=bool))
print([hidden.tolist(), logits.tolist(), fused.tolist()])
"""


pytestmark = pytest.mark.xdist_group("upgrade")


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Trains and predicts with the first release, which keeps its store in the default place."""
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("user")
    archive = git("archive", FIRST_RELEASE, *PACKAGES)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    home = folder / ".hydrofleet"
    variables = environment(home)
    variables["PYTHONPATH"] = ":".join(str(source / package) for package in PACKAGES)
    for name in "HYDROFLEET_STORE", "MLFLOW_TRACKING_URI":
        variables.pop(name, None)

    def call(*arguments, program=("-m", "hydrofleet_cli")):
        command = [sys.executable, *program, *map(str, arguments), "--json"]
        output = subprocess.check_output(command, env=variables)
        return list(map(json.loads, output.splitlines()))

    data = tone_folders(folder / "data", Cargo=20, Tugg=20)
    (outcome,) = call("run", data, *SETTINGS)
    shutil.copy(data / "Cargo/0.wav", folder / "passage.wav")
    shutil.copytree(data / "Tugg", folder / "archive")
    return SimpleNamespace(
        call=call,
        folder=folder,
        home=home,
        data=data,
        outcome=outcome,
        windows=call("predict", data),
    )


@pytest.fixture(autouse=True)
def in_the_users_folder(release, home, monkeypatch):
    monkeypatch.chdir(release.folder)
    monkeypatch.delenv("HYDROFLEET_HOME")


@pytest.fixture
def scores(release):
    """The scores that the first release gave the audio of passage.wav."""
    (window,) = (row for row in release.windows if row["path"].endswith("Cargo/0.wav"))
    return window["scores"]


def run_examples(page):
    """Runs the Python examples on a page of the first release. Returns each one's variables."""
    text = git("show", f"{FIRST_RELEASE}:{page}").decode()
    examples = []
    for code in re.findall(r"(?s)```python\n(.*?)```", text):
        exec(code, variables := {})
        examples.append(SimpleNamespace(**variables))
    return examples


def test_its_bundle_gives_the_same_predictions(release, tmp_path):
    bundle = find_bundle(Store(release.home), "1")
    assert json.loads((bundle / METADATA).read_text())["format"] == 1
    # A new home has no journal from which to read the first release's predictions.
    result = hydrofleet("predict", release.data, "--model", bundle, "--json", home=tmp_path)
    assert json_lines(result) == release.windows
    assert json_lines(hydrofleet("predict", release.data, "--json")) == release.windows


def test_its_bundle_fuses_as_it_did(release):
    bundle = find_bundle(Store(release.home), "1")
    metadata = read_metadata(bundle)
    # USVs fuse only with those whose model has the same identity.
    assert metadata.identity == digest(read_json(bundle / METADATA))
    ((*inputs, fused),) = release.call(bundle, program=("-c", FUSE))
    sender, fuser = read_sender(bundle, metadata, 0), read_fuser(bundle, metadata)
    vectors = np.stack(list(map(sender, *map(np.float32, inputs))), axis=1)
    np.testing.assert_allclose(fuser(vectors, np.ones((9, 2), bool)), fused, rtol=1e-4, atol=1e-4)


def test_the_example_in_its_readme_runs(scores, capsys):
    run_examples("README.md")
    (window,) = ast.literal_eval(capsys.readouterr().out)
    assert window["scores"] == pytest.approx(scores, abs=1e-5)


def test_the_example_in_its_methods_page_runs():
    (example,) = run_examples("docs/methods.md")
    assert example.scores.shape == (5, 4)
    assert example.scores.isfinite().all()


def test_the_examples_in_its_python_page_run(scores, monkeypatch):
    hydrofleet("export", "model.onnx")
    # The MLflow example sets these for the whole process, so they are put back afterwards.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    python, features, mlflow, onnx = run_examples("docs/python.md")

    assert python.windows[0]["scores"] == pytest.approx(scores, abs=1e-5)
    assert {passage["label"] for passage in python.ships} == {"Tugg"}
    Path("broken.wav").touch()
    with pytest.raises(python.hydrofleet.errors.UserError, match="broken"):
        python.model.predict("passage.wav", "broken.wav")
    assert len(python.model.predict("passage.wav", "broken.wav", skip_bad=True)) == 1

    assert features.maps.shape == (8, 3, 128, 216)
    assert mlflow.table[["input", "label"]].to_numpy().tolist() == [[0, "Cargo"]]

    assert (onnx.classes, onnx.scores.shape, onnx.novelty.shape) == ([*scores], (2, 2), (2,))
    samples, rate = soundfile.read("passage.wav", dtype="float32")
    waveform = soxr.resample(samples, rate, RATE)[None]
    ((exported,),) = onnx.session.run(["scores"], {"waveform": waveform})
    assert exported == pytest.approx([*scores.values()], abs=0.01)


def test_its_store_keeps_its_split_and_takes_a_new_version(release):
    """This test changes the data and the store, so it comes last."""
    ledger = sorted(release.home.glob("ledger/*"))
    (release.data / "Tugg").rename(release.data / "Tug")
    (outcome,) = json_lines(hydrofleet("run", release.data, *SETTINGS, "--json"))
    assert (outcome["version"], outcome["promoted"]) == (2, True)
    assert "in Tug" in [comparison["about"] for comparison in outcome["comparisons"]]
    confusion = release.outcome["metrics"]["fleet"]["confusion"]
    assert outcome["metrics"]["fleet"]["confusion"] == confusion
    assert sorted(release.home.glob("ledger/*")) == ledger
    assert "Version 1 is the champion again" in hydrofleet("rollback").stdout
