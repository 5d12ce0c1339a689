"""The real command, KFP's local runner, MLflow and KServe's server together."""

import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
import requests

from helpers import (
    TINY_OPTIONS,
    command,
    encoded,
    hydrofleet,
    json_lines,
    serving,
    tone,
    tone_folders,
)
from hydrofleet.registry.tracking import connect
from hydrofleet.storage.store import open_store

simulated = pytest.mark.xdist_group("simulated")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    # A space, and the word that KFP's runner replaces in its commands.
    root = tmp_path_factory.mktemp("run") / "python3 survey"
    data, home = root / "data", root / "home"
    hydrofleet("simulate", data, "--usvs", 2, "--vessels", 5, "--seconds", 5, "--labelled", 0.8)
    manifest = data / "manifest.csv"
    manifest.write_text(manifest.read_text().replace(",usv-2,", ",2,") + "gone.wav,Tug\n")
    result = hydrofleet("run", data, "--sonar", data / "sonar", *TINY_OPTIONS, "--json", home=home)
    return data, home, result


@pytest.fixture(scope="module")
def endpoint(trained):
    with serving("--model", "latest", "--usv", "usv-1", home=trained[1]) as started:
        yield started


def post(url, body, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.post(url, data=body, timeout=60, **options)


def assert_same_predictions(path, home, url, *options):
    local = json_lines(
        hydrofleet("predict", path, "--model", "latest", *options, "--json", home=home)
    )
    assert {window.pop("path") for window in local} == {str(path)}
    assert post(url, path.read_bytes()).json() == {"predictions": local}
    return local


@simulated
def test_run_reports_every_step_and_prints_only_json(trained):
    _, _, result = trained
    (outcome,) = json_lines(result)
    assert (outcome["version"], outcome["split_by"], outcome["simulated"]) == (1, "vessel", True)
    assert outcome["metrics"]["usvs"].keys() == {"usv-1", "2"}
    assert outcome["metrics"]["fleet"]["groups"] == 5
    assert "simulated data" in Path(outcome["report"]).read_text()
    assert [item["reason"] for item in outcome["skipped"]] == ["file not found"]
    for step in ("ingest", "featurise", "pretrain", "train usv-1", "fuse", "evaluate", "promote"):
        assert f"  {step} " in result.stderr


@simulated
def test_the_endpoint_and_predict_agree(trained, endpoint):
    data, home, _ = trained
    path = next(data.glob("audio/usv-1/*.wav"))
    (window,) = assert_same_predictions(path, home, endpoint[0], "--usv", "usv-1")
    assert window["simulated"]


@simulated
def test_the_endpoint_listens_on_loopback_only(endpoint):
    url, server = endpoint
    sockets = psutil.Process(server.pid).connections()
    assert {socket.laddr for socket in sockets if socket.status == "LISTEN"} == {
        ("127.0.0.1", urlsplit(url).port)
    }


@simulated
def test_the_endpoint_refuses_bad_requests_and_carries_on(endpoint):
    url, _ = endpoint
    root = url.split("/v1/")[0]
    for body in (b"", b'{"instances": [1]}', encoded(tone(300, 0.2), 8_000)):
        response = post(url, body, headers={"Content-Type": "application/json"})
        assert (response.status_code, "audio file" in response.json()["error"]) == (400, True)
    assert post(f"{root}/v2/repository/models/hydrofleet/unload", b"").status_code == 400
    half_silent = encoded(np.concatenate([np.zeros(5 * 48_000), tone(300, 7, 48_000)]), 48_000)
    windows = post(url, half_silent).json()["predictions"]
    assert [(window["start"], window["label"]) for window in windows] == [
        (at, "unknown") for at in (0, 5, 7)
    ]
    assert [len(set(window["scores"].values())) > 1 for window in windows] == [False, True, True]


@pytest.mark.xdist_group("real")
def test_real_recordings_run_and_are_refused_promotion(real_data, home):
    result = hydrofleet(
        "run",
        real_data / "deepship",
        "--sonar",
        real_data / "sctd",
        "--usvs",
        3,
        *TINY_OPTIONS,
        "--json",
    )
    (outcome,) = json_lines(result)
    assert (outcome["promoted"], outcome["simulated"]) == (False, False)
    assert "Too few validation groups" in outcome["reason"]
    path = real_data / "deepship/Tanker/10.wav"
    assert "--model latest" in hydrofleet("predict", path, status=2).stderr
    with serving("--model", "latest", home=home) as (url, _):
        windows = assert_same_predictions(path, home, url)
    assert windows[0]["scores"].keys() == {"Passengership", "Tanker"}


def test_an_interrupted_run_is_closed_in_mlflow(tmp_path):
    run = command("run", tone_folders(tmp_path / "data", Tug=3, Cargo=3), *TINY_OPTIONS)
    with subprocess.Popen(run, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "featurise" in line)
        for running in (*psutil.Process(process.pid).children(recursive=True), process):
            running.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    client = connect(open_store())
    runs = client.search_runs([client.get_experiment_by_name("hydrofleet").experiment_id])
    assert [run.info.status for run in runs if run.info.run_name == "quick on data"] == ["KILLED"]
    assert "RUNNING" not in {run.info.status for run in runs}
