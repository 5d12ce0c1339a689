"""A trained store from Python, MLflow and the UI, also when it is moved, read-only or damaged."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
import requests
import soundfile

from fleets import wait_until
from helpers import BROAD, command, hydrofleet, run_steps, snapshot, tone_folders
from hydrofleet import load_model
from hydrofleet.errors import UserError
from permissions import UNPRIVILEGED
from servers import free_ports

pytestmark = pytest.mark.xdist_group("using a store")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    run_steps(tone_folders(root / "data", Cargo=20, Tug=20), root / "first home", *BROAD)
    (root / "first home").rename(root / "home")
    return root


@pytest.fixture(autouse=True)
def moved(trained, home, monkeypatch):
    shutil.copytree(trained / "home", home)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def tug(trained, tmp_path):
    samples, rate = soundfile.read(trained / "data/Tug/0.wav")
    soundfile.write(tmp_path / "tug.wav", np.tile(samples, 2), rate)
    return tmp_path / "tug.wav"


@pytest.fixture
def read_only(home):
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    yield
    subprocess.run(["chmod", "-R", "u+w", home], check=True)


def unprivileged(*arguments):
    return subprocess.run([*UNPRIVILEGED, *arguments], capture_output=True, text=True)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(arguments, port):
    with subprocess.Popen(arguments) as server:
        try:
            wait_until(lambda: is_listening(port) or server.poll() is not None, 120)
            yield server
        finally:
            if server.poll() is None:
                for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                    process.terminate()


def test_a_files_bytes_give_what_its_path_gives(tug):
    model, content = load_model(), tug.read_bytes()
    expected = model.predict(tug, overlap=2.5)
    assert [window["label"] for window in expected[::2]] == ["Tug"] * 2
    assert model.predict(content, [tug, bytearray(content)], overlap=2.5) == [
        window | {"path": name}
        for name in ("<bytes 0>", str(tug), "<bytes 2>")
        for window in expected
    ]
    passages = model.passages(content, content)
    assert [(row["path"], row["label"], row["seconds"]) for row in passages] == [
        (f"<bytes {number}>", "Tug", 10) for number in range(2)
    ]


def test_what_is_not_a_file_is_refused_by_name(tug):
    model = load_model()
    with pytest.raises(UserError, match="<bytes 1>: not readable"):
        model.predict(tug, b"text")
    assert len(model.predict(tug, b"text", skip_bad=True)) == 2
    with pytest.raises(UserError, match="not ndarray"):
        model.predict(np.zeros(8_000))


def test_mlflow_loads_from_a_moved_store_and_reads_paths_when_not_served(tug):
    model = mlflow.pyfunc.load_model("models:/hydrofleet@champion")
    for files in str(tug), [tug], [tug.read_bytes()], pd.DataFrame({"id": [1], "path": [str(tug)]}):
        assert model.predict(files)["label"].tolist() == ["Tug", "Tug"]


def test_mlflow_finds_other_models_where_they_were_registered(tmp_path):
    client = mlflow.MlflowClient()
    client.create_registered_model("other")
    client.create_model_version("other", tmp_path.as_uri(), tags={"bundle": "bundles"})
    assert client.get_model_version_download_uri("other", "1") == tmp_path.as_uri()


def test_served_by_mlflow_it_takes_bytes_and_reads_no_path(tug):
    (port,) = free_ports(1)
    text = base64.encodebytes(tug.read_bytes()).decode()
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
    serve += ["--model-uri=models:/hydrofleet@champion", "--host=127.0.0.1", f"--port={port}"]
    path = f"PATH={Path(sys.executable).parent}:{os.environ['PATH']}"  # for uvicorn

    def responses(file):
        for body in (
            {"inputs": [file]},
            {"instances": [{"b64": file}]},
            {"dataframe_records": [{"path": file}]},
        ):
            yield requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)

    with running(["env", path, *serve], port):
        for response in responses(text):
            assert [row["label"] for row in response.json()["predictions"]] == ["Tug", "Tug"]
        for file in tug, tug.parent, tug.with_name("missing.wav"):
            for response in responses(str(file)):
                assert (response.status_code, "reads no paths" in response.text) == (400, True)


def test_a_server_that_sets_no_variable_gets_no_paths_either(tug):
    from mlflow.pyfunc.scoring_server import invocations

    model = mlflow.pyfunc.load_model("models:/hydrofleet/1")
    with pytest.raises(mlflow.MlflowException, match="reads no paths"):
        invocations(json.dumps({"inputs": [str(tug)]}), "application/json", model, None)


def test_a_read_only_store_predicts_and_serves(read_only, home, tug):
    before = snapshot(home)
    (port,) = free_ports(1)
    assert re.findall(r" s  (\w+)", unprivileged(*command("predict", tug)).stdout) == ["Tug"] * 2
    program = """import sys, hydrofleet, mlflow
print(hydrofleet.load_model().predict(sys.argv[1])[0]["label"])
print(mlflow.pyfunc.load_model("models:/hydrofleet/1").predict(sys.argv[1])["label"][0])"""
    result = unprivileged(sys.executable, "-c", program, tug)
    assert result.stdout.split() == ["Tug"] * 2, result.stderr
    with running([*UNPRIVILEGED, *command("serve", "--port", port)], port):
        url = f"http://127.0.0.1:{port}/v1/models/hydrofleet:predict"
        response = requests.post(url, tug.read_bytes(), timeout=60).json()
    assert [window["label"] for window in response["predictions"]] == ["Tug"] * 2
    assert snapshot(home) == before


@pytest.mark.parametrize("arguments", ["run data", "ingest data", "promote 1", "ui --port 0"])
def test_what_must_write_to_a_read_only_store_says_so(read_only, trained, monkeypatch, arguments):
    monkeypatch.chdir(trained)
    result = unprivileged(*command(*arguments.split()))
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "HYDROFLEET_HOME" in line) == (2, True)


def test_a_damaged_database_is_named(home):
    (home / "mlflow.db").write_text("not a database")
    (line,) = hydrofleet("ui", "--port", 0, status=2).stderr.splitlines()
    assert "mlflow.db is damaged" in line
    with pytest.raises(UserError, match=r"mlflow\.db is damaged"):
        load_model()


def test_a_ui_that_fails_gives_one_message(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("MLFLOW_STATIC_PREFIX", "no-slash")
    _, line = hydrofleet("ui", "--port", 0, status=2).stderr.splitlines()
    assert re.fullmatch(r"Error: MLflow stopped: .*static-prefix.* is in \S+\.log\.", line)


def test_the_ui_shows_a_moved_stores_runs_and_stops_when_told(home):
    (port,) = free_ports(1)
    with running(command("ui", "--port", port), port) as ui:
        url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1"
        experiment = requests.get(url, timeout=60).json()["experiment"]
        assert experiment["artifact_location"] == (home / "artifacts").as_uri()
        ui.terminate()
        assert (ui.wait(60), is_listening(port)) == (0, False)
