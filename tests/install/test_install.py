"""A wheel, and an install from git, work away from the checkout with the newest libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from helpers import TINY_OPTIONS, tone_folders

CHECKOUT = Path(__file__).parents[2]
TOOLS = CHECKOUT / ".tools/bin"


def call(*arguments, status=0):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture
def venv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    tone_folders(tmp_path / "data", Tug=20, Cargo=20)
    folder = tmp_path / "an environment"
    yield folder
    shutil.rmtree(folder)  # 7 GB


def git_url():
    commit = call("git", "-C", CHECKOUT, "rev-parse", "HEAD").stdout.strip()
    return f"git+{CHECKOUT.as_uri()}@{commit}"


def trained_and_predicted(hydrofleet):
    assert json.loads(call(hydrofleet, "run", "data", *TINY_OPTIONS, "--json").stdout)["promoted"]
    return predicted(hydrofleet)


def predicted(hydrofleet):
    return json.loads(call(hydrofleet, "predict", "data/Tug/0.wav", "--json").stdout)["label"]


def served(hydrofleet):
    serve = [hydrofleet, "serve", "--port=0", "--grpc-port=0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            for line in server.stderr:
                log += line
                if url := re.search(r"http://\S+:predict", line):
                    body = Path("data/Tug/0.wav").read_bytes()
                    with build_opener(ProxyHandler({})).open(url[0], body, timeout=60) as response:
                        return json.load(response)["predictions"][0]["label"]
            pytest.fail(log)
        finally:
            server.terminate()


def add_kserve_as_serve_says(hydrofleet):
    (line,) = call(hydrofleet, "serve", status=2).stderr.splitlines()
    call("sh", "-c", line.partition("Add it with: ")[2])


def test_pip_installs_all_but_the_endpoint_and_serve_says_how_to_add_it(venv, tmp_path):
    pip, hydrofleet = (venv / "bin/python", "-m", "pip"), venv / "bin/hydrofleet"
    call("uv", "build", "--out-dir", tmp_path, CHECKOUT)
    call(sys.executable, "-m", "venv", venv)
    call(*pip, "install", "--no-compile", *tmp_path.glob("*.whl"))
    assert trained_and_predicted(hydrofleet) == "Tug"
    call(*pip, "uninstall", "--yes", "hydrofleet")
    call(*pip, "install", git_url())
    assert predicted(hydrofleet) == "Tug"
    add_kserve_as_serve_says(hydrofleet)
    call(*pip, "check")
    assert served(hydrofleet) == "Tug"


def test_uv_installs_the_extra(venv):
    hydrofleet = venv / "bin/hydrofleet"
    call("uv", "venv", "--python", sys.executable, venv)
    call("uv", "pip", "install", "--python", venv, f"hydrofleet[serve] @ {git_url()}")
    assert trained_and_predicted(hydrofleet) == served(hydrofleet) == "Tug"
    call("uv", "pip", "uninstall", "--python", venv, "kserve")
    add_kserve_as_serve_says(hydrofleet)
    assert served(hydrofleet) == "Tug"
