"""A store that the first release wrote, in today's code."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from helpers import BROAD, TINY_OPTIONS, environment, hydrofleet, json_lines, options, tone_folders
from hydrofleet.bundle.export import export
from hydrofleet.bundle.fusion_weights import read_fuser, read_sender
from hydrofleet.bundle.metadata import METADATA, read_metadata
from hydrofleet.config.clip import RATE
from hydrofleet.models.onnx_runtime import OnnxGraph
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.formats import digest, read_json
from hydrofleet.storage.store import Store

FORMAT_1 = "a58f7f5"
PACKAGES = "src", "components", "pipelines", "serving"
SETTINGS = *TINY_OPTIONS, *options(*BROAD, "front_end.kind=log-mel"), "--usvs", 2
FUSE = """
import pathlib, sys, torch
from hydrofleet.bundle import Bundle
bundle = Bundle.open(pathlib.Path(sys.argv[1]))
hidden, logits = torch.randn(2, 9, bundle.card.widths[0]), torch.randn(2, 9, 2)
vectors = torch.stack(list(map(bundle.sender("usv-1"), hidden, logits)), dim=1)
fused = bundle.fuser()(vectors, torch.ones(9, 2, dtype=bool))
print([hidden.tolist(), logits.tolist(), fused.tolist()])
"""


@pytest.fixture
def released(tmp_path, home):
    """Calls that commit's command line."""
    checkout = Path(__file__).parents[2]
    source = subprocess.check_output(["git", "archive", FORMAT_1, *PACKAGES], cwd=checkout)
    subprocess.run(["tar", "-x"], input=source, cwd=tmp_path, check=True)
    path = {"PYTHONPATH": ":".join(str(tmp_path / package) for package in PACKAGES)}

    def call(*arguments, program=("-m", "hydrofleet_cli")):
        command = [sys.executable, *program, *map(str, arguments), "--json"]
        output = subprocess.check_output(command, env=environment(home) | path)
        return list(map(json.loads, output.splitlines()))

    return call


def test_it_gives_the_same_scores_keeps_its_split_and_takes_a_new_version(released, tmp_path, home):
    data = tone_folders(tmp_path / "data", Cargo=20, Tugg=20)
    (first,), before = released("run", data, *SETTINGS), released("predict", data)
    bundle = find_bundle(Store(home), "champion")
    assert json.loads((bundle / METADATA).read_text())["format"] == 1
    assert json_lines(hydrofleet("predict", data, "--json")) == before
    # USVs fuse only with those whose model has the same identity.
    assert read_metadata(bundle).identity == digest(read_json(bundle / METADATA))
    ((*inputs, fused),) = released(bundle, program=("-c", FUSE))
    metadata = read_metadata(bundle)
    sender, fuser = read_sender(bundle, metadata, 0), read_fuser(bundle, metadata)
    vectors = np.stack(list(map(sender, *map(np.float32, inputs))), axis=1)
    np.testing.assert_allclose(fuser(vectors, np.ones((9, 2), bool)), fused, rtol=1e-4, atol=1e-4)
    export(bundle, None, exported := tmp_path / "model.onnx")
    samples, rate = soundfile.read(before[0]["path"], dtype="float32")
    (scores,) = OnnxGraph(exported)({"waveform": soxr.resample(samples, rate, RATE)[None]})[
        "scores"
    ]
    assert scores == pytest.approx([*before[0]["scores"].values()], abs=0.01)

    pages = sorted(home.glob("ledger/*"))
    (data / "Tugg").rename(data / "Tug")
    (second,) = json_lines(hydrofleet("run", data, *SETTINGS, "--json"))
    assert (second["version"], second["promoted"]) == (2, True)
    assert "in Tug" in [comparison["about"] for comparison in second["comparisons"]]
    assert second["metrics"]["fleet"]["confusion"] == first["metrics"]["fleet"]["confusion"]
    assert sorted(home.glob("ledger/*")) == pages
    assert "Version 1 is the champion again" in hydrofleet("rollback").stdout
