"""A boat's install is small, and predicts as the full install does."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from typer.main import get_command

from fleets import Usv, ask_all, free_udp_ports, wait_for_peers, write_fleet
from helpers import BROAD, command, environment, run_steps, tone_folders
from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import METADATA
from hydrofleet.inference.predictor import Predictor
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.formats import read_json, write_json
from hydrofleet_cli.main import app

CHECKOUT = Path(__file__).parents[2]
UV, LOCK = CHECKOUT / ".tools/bin/uv", CHECKOUT / "serving/requirements-edge.lock"
USVS = ["usv-1", "usv-2"]
FULL_INSTALL = "needs the full install"

pytestmark = pytest.mark.xdist_group("edge")


def call(*arguments, home=None, status=0):
    arguments = list(map(str, arguments))
    result = subprocess.run(arguments, capture_output=True, text=True, env=environment(home))
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boat") / "venv"
    call("make", "-C", CHECKOUT, "install-edge", f"EDGE={folder}")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def boat(venv):
    return "env", "-u", "PYTHONPATH", venv / "bin/hydrofleet"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tone_folders(tmp_path_factory.mktemp("data"), Cargo=20, Tug=20)


@pytest.fixture(scope="module")
def job(data, tmp_path_factory):
    home = tmp_path_factory.mktemp("shore") / "home"
    return run_steps(data, home, *BROAD, "front_end.kind=log-mel", usvs=2)[0]


@pytest.fixture
def bundle(job):
    return find_bundle(job.store, "latest")


def pins(lock):
    return set(re.findall(r"(?m)^\S+==\S+", lock.read_text()))


def test_the_lock_has_the_full_installs_versions_and_no_address():
    differing = pins(LOCK) - pins(CHECKOUT / "requirements.lock")
    assert [pin.partition("==")[0] for pin in differing] == ["psutil"]
    assert "://" not in LOCK.read_text()


def test_the_lock_resolves_to_wheels_for_an_arm_boat(tmp_path):
    plan = call(
        *(UV, "pip", "sync", "--dry-run", "--python", sys.executable, "--target", tmp_path),
        *("--python-platform", "aarch64-manylinux_2_28", "--only-binary", ":all:"),
        *("--require-hashes", LOCK),
    )
    assert "+ onnxruntime==" in plan.stderr


@pytest.mark.parametrize("options", [(), ("--passages",)])
def test_predict_gives_the_full_installs_predictions(boat, bundle, data, tmp_path, options):
    # Each install has its own home, so that neither reads the other's journal of predictions.
    arguments = "predict", data / "Tug", "--model", bundle, "--json", *options
    output = call(*boat, *arguments, home=tmp_path / "boat").stdout
    assert json.loads(output.splitlines()[0])["label"] == "Tug"
    assert output == call(*command(), *arguments, home=tmp_path / "shore").stdout


def test_predict_writes_tables_and_plots(boat, bundle, data, tmp_path):
    def written(program, folder):
        folder.mkdir()
        predict = *program, "predict", data / "Tug/0.wav", "--model", bundle
        call(*predict, "--out", folder / "a.parquet", "--plot", folder / "a.png", home=folder)
        call(*predict, "--out", folder / "a.csv", home=folder)
        with Image.open(folder / "a.png") as plot:
            pixels = plot.tobytes()
        return pq.read_table(folder / "a.parquet"), (folder / "a.csv").read_text(), pixels

    assert written(boat, tmp_path / "boat") == written(command(), tmp_path / "shore")


def test_an_image_model_gives_the_full_installs_predictions(boat, home, tmp_path):
    for colour, label in enumerate(["Buoy", "Ship"]):
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(20):
            pixels = np.random.default_rng([colour, number]).integers(0, 150, (8, 12, 3), np.uint8)
            pixels[..., colour] += 100
            Image.fromarray(pixels).resize((60, 40)).save(tmp_path / f"data/{label}/{number}.png")
    job, _ = run_steps(tmp_path / "data", home, *BROAD)
    predict = "predict", tmp_path / "data/Ship", "--model", find_bundle(job.store, "latest")
    output = call(*boat, *predict, "--json", home=tmp_path / "boat").stdout
    assert len(output.splitlines()) == 20
    assert output == call(*command(), *predict, "--json").stdout


def test_a_boat_serves_and_fuses_as_the_full_install_does(boat, job, bundle, data, tmp_path):
    fleet = write_fleet(tmp_path / "fleet.yaml", [f"127.0.0.1:{n}" for n in free_udp_ports(2)])
    files = data / "Tug/0.wav", data / "Cargo/0.wav"
    with ExitStack() as stack:
        usvs = [
            Usv(stack, fleet, USVS[0], job.home, "--grpc-port=0", program=boat),
            Usv(stack, fleet, USVS[1], job.home),
        ]
        wait_for_peers(usvs, 1)
        responses = ask_all(usvs, files, event="a ship", deadline_ms=60_000)
    (on_the_boat,), (in_full,) = (windows for windows, _ in responses)
    assert on_the_boat["usvs"] == USVS
    assert on_the_boat["scores"] == in_full["scores"] != on_the_boat["own"]["scores"]

    model, vectors = Bundle.open(bundle), []
    for usv, file, sender in zip(USVS, files, model.senders(), strict=True):
        predictor = Predictor(bundle, usv)
        with file.open("rb") as stream:
            (window,) = predictor.predict_windows(stream)
        if usv == USVS[0]:
            assert on_the_boat["own"]["scores"] == predictor.to_json(window)["scores"]
        vectors.append(sender(torch.tensor(window.hidden[None]), torch.tensor(window.logits[None])))
    evaluated = model.fuser()(torch.stack(vectors, dim=1), torch.ones(1, 2, dtype=bool)).softmax(1)
    np.testing.assert_allclose(list(on_the_boat["scores"].values()), evaluated[0], atol=1e-5)


def test_every_other_command_says_that_it_needs_the_full_install(boat, home):
    commands = get_command(app).commands
    for name in commands.keys() - {"predict", "serve", "keys", "recipe"}:
        arguments = []
        for parameter in filter(lambda parameter: parameter.required, commands[name].params):
            arguments += [option for option in parameter.opts[:1] if option[0] == "-"] + ["1"]
        (line,) = call(*boat, name, *arguments, status=2).stderr.splitlines()
        assert f"`hydrofleet {name}` {FULL_INSTALL}" in line
    assert not home.exists()


def test_keys_and_recipe_work(boat, tmp_path):
    assert call(*boat, "recipe").stdout == call(*command("recipe")).stdout
    (tmp_path / "fleet.yaml").write_text("usvs: [usv-1, usv-2]")
    call(*boat, "keys", tmp_path / "fleet.yaml")
    assert (tmp_path / "keys/usv-1.key").is_file()


def test_a_model_that_a_boat_cannot_find_or_run_is_refused(boat, bundle, data, tmp_path):
    predict = *boat, "predict", data / "Tug/0.wav"
    (line,) = call(*predict, status=2).stderr.splitlines()
    assert "--model a bundle's folder" in line

    copy, metadata = shutil.copytree(bundle, tmp_path / "model"), read_json(bundle / METADATA)
    del metadata["files"]["network-0.onnx"]
    write_json(copy / METADATA, metadata)
    (line,) = call(*predict, "--model", copy, status=2).stderr.splitlines()
    assert f"has no ONNX graph, so it {FULL_INSTALL}" in line


def test_it_is_small_even_with_the_bytecode_that_use_has_added(venv):
    installed = {path.name for path in venv.glob("lib/*/site-packages/*")}
    assert "onnxruntime" in installed
    assert not installed & {"torch", "mlflow", "kfp", "nvidia"}
    assert int(call("du", "-s", "--block-size=1", venv).stdout.split()[0]) <= 600e6
