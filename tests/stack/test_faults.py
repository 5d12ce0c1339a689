"""Runs that are killed, crowded, or cut off from their disk or servers. None may lose anything.

HYDROFLEET_KILLS sets how often the real command is killed, for a longer run than CI's.
"""

import json
import multiprocessing
import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from fleets import wait_until
from helpers import (
    TINY,
    command,
    environment,
    hydrofleet,
    json_lines,
    options,
    run_steps,
    tone_folders,
)
from hydrofleet import load_model
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.registry.tracking import connect, is_tracked
from hydrofleet.storage.store import Store, open_store
from servers import free_ports, minio, s3_server, start, stop, wait_until_writable

SETTINGS = (
    "front_end.kind=log-mel",
    "train.max_steps=12",
    "train.guard=false",
    "checkpoint_seconds=0",
)
killing, cutting_off = (pytest.mark.xdist_group(name) for name in ("killing", "cutting off"))


def arguments(data):
    return "run", data, "--recipe", "quick", *options(*TINY, *SETTINGS), "--json"


def model_in(store):
    """Returns the bundle's metadata, which holds the hash of every other file."""
    return (find_bundle(store, "latest") / "bundle.json").read_text()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """An uninterrupted run, whose results the others must match."""
    root, started = tmp_path_factory.mktemp("reference"), time.monotonic()
    data = tone_folders(root / "data", Tug=5, Cargo=5, unlabelled=2)
    (outcome,) = json_lines(hydrofleet(*arguments(data), home=root / "home"))
    seconds, model = time.monotonic() - started, model_in(Store(root / "home"))
    return SimpleNamespace(data=data, metrics=outcome["metrics"], model=model, seconds=seconds)


def assert_finishes_alike(reference, home):
    (outcome,) = json_lines(hydrofleet(*arguments(reference.data), home=home))
    assert outcome["metrics"] == reference.metrics
    assert model_in(open_store(home)) == reference.model


def assert_versions_are_whole(store):
    for version in connect(store).search_model_versions() if is_tracked(store) else ():
        assert load_model(find_bundle(store, str(version.version))).classes == ["Cargo", "Tug"]


@killing
def test_the_steps_killed_at_twenty_points_end_alike(reference, tmp_path):
    """The imports are done beforehand, so that every kill interrupts real work."""
    context = multiprocessing.get_context("forkserver")
    slow = (
        "studies.in_process",
        "steps.evaluate",
        "runs.figures",
        "training.mean_teacher",
        "models.timm_backbone",
        "models.onnx_export",
    )
    stores = (f"mlflow.store.{kind}.sqlalchemy_store" for kind in ("tracking", "model_registry"))
    context.set_forkserver_preload(
        [*stores, "librosa.filters", "soxr", *(f"hydrofleet.{module}" for module in slow)]
    )

    def run(home, seconds=None):
        process = context.Process(target=run_steps, args=(reference.data, home, *SETTINGS))
        process.start()
        started = time.monotonic()
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode, time.monotonic() - started

    _, seconds = run(tmp_path / "timed")
    generator, reached = random.Random(8), []
    for number in range(20):
        store = Store(tmp_path / str(number))
        code, _ = run(store.root, seconds * (number + generator.random()) / 21)
        if code == -signal.SIGKILL:
            reached.append(len(list(store.root.glob("*"))))
        assert_versions_are_whole(store)
        assert run(store.root)[0] == 0
        assert model_in(store) == reference.model
    assert len(set(reached)) > 3


@killing
@pytest.mark.parametrize("seed", range(int(os.environ.get("HYDROFLEET_KILLS", 1))))
def test_the_killed_command_ends_alike(reference, home, tmp_path, seed):
    with ExitStack() as stack:
        start(stack, command(*arguments(reference.data)), tmp_path / "log")
        time.sleep(reference.seconds * random.Random(seed).random())
    assert_versions_are_whole(Store(home))
    assert_finishes_alike(reference, home)


@cutting_off
def test_two_runs_at_once_on_one_store_both_end_alike(reference, home):
    runs = [
        subprocess.Popen(command(*arguments(reference.data)), stdout=subprocess.PIPE) for _ in "ab"
    ]
    outcomes = [json.loads(run.communicate()[0]) for run in runs]
    assert sorted(outcome["version"] for outcome in outcomes) == [1, 2]
    assert [outcome["metrics"] for outcome in outcomes] == 2 * [reference.metrics]
    assert model_in(Store(home)) == reference.model
    assert_versions_are_whole(Store(home))


@cutting_off
def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(reference, home):
    """The store is on a small disk, which the clips, the database and the bundle fill in turn."""
    home.mkdir()
    run, script = shlex.join(command(*arguments(reference.data))), ['mount -t tmpfs tmpfs "$0"']
    for size in "1m", "3m", "8m", "99m":
        script += [f'mount -o remount,size={size} "$0"', f"{run} 2>&1 | tail -1"]
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec", "\n".join(script), home],
        capture_output=True,
        text=True,
        check=True,
    )
    *refusals, outcome = result.stdout.splitlines()
    assert [line[:24] for line in refusals] == 3 * ["Error: The disk is full."], refusals
    assert json.loads(outcome)["metrics"] == reference.metrics


def run_and_cut_off(reference, home, cut):
    """Calls `cut` in the middle of training. Returns the status and the last line."""
    with subprocess.Popen(
        command(*arguments(reference.data)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment(home),
    ) as run:
        next(line for line in run.stdout if " step " in line)
        cut()
        last = run.stdout.read().splitlines()[-1]
    return run.returncode, last


@cutting_off
def test_losing_s3_is_named_and_loses_nothing(reference, home, tmp_path_factory, monkeypatch):
    with s3_server(minio, tmp_path_factory.mktemp("s3")) as (_, server), ExitStack() as stack:
        monkeypatch.setenv("HYDROFLEET_STORE", "s3://fleet/store")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        status, last = run_and_cut_off(reference, home, server.kill)
        assert (status, "Cannot use s3://fleet/store" in last) == (2, True), last
        keys = {
            "MINIO_ROOT_USER": "AWS_ACCESS_KEY_ID",
            "MINIO_ROOT_PASSWORD": "AWS_SECRET_ACCESS_KEY",
        }
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(home)}
        variables = os.environ | quiet | {name: os.environ[source] for name, source in keys.items()}
        wait_until_writable(start(stack, server.args, home / "log", env=variables))
        assert_finishes_alike(reference, home)


@cutting_off
def test_losing_mlflow_is_named_or_waited_out(
    reference, home, tmp_path, tmp_path_factory, monkeypatch
):
    (port,) = free_ports(1)
    serve = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--host=127.0.0.1"]
    serve += [
        f"--port={port}",
        f"--backend-store-uri=sqlite:///{tmp_path}/db",
        "--no-serve-artifacts",
    ]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    with s3_server(minio, tmp_path_factory.mktemp("s3")), ExitStack() as stack:
        server = start(stack, serve, tmp_path / "log", cwd=tmp_path)
        wait_until(lambda: is_listening(port))
        monkeypatch.setenv("HYDROFLEET_STORE", "s3://fleet/store")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        with monkeypatch.context() as impatient:
            impatient.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
            status, last = run_and_cut_off(reference, home, lambda: stop(server))
        assert (status, f"MLflow's server 127.0.0.1:{port} did not" in last) == (2, True), last
        start(stack, serve, tmp_path / "log", cwd=tmp_path)  # The run starts before it is up.
        assert_finishes_alike(reference, home)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
