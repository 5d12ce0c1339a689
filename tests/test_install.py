"""A wheel, and an install from git, run the pipeline away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import TINY_OPTIONS, tone_folders

CHECKOUT = Path(__file__).parents[1]
UV = CHECKOUT / ".tools/bin/uv"


def call(*arguments, cwd):
    result = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_pipeline(source, tmp_path):
    if source == "wheel":
        call(UV, "build", "--out-dir", tmp_path, cwd=CHECKOUT)
        package = next(tmp_path.glob("*.whl"))
    else:
        package = (
            f"git+{CHECKOUT.as_uri()}@{call('git', 'rev-parse', 'HEAD', cwd=CHECKOUT).strip()}"
        )
    venv = tmp_path / "an environment"
    call(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    pins = ["--constraints", CHECKOUT / "requirements.lock"]
    call(UV, "pip", "install", "--python", venv, "--compile-bytecode", *pins, package, cwd=tmp_path)
    data = tone_folders(tmp_path / "data", Tug=20, Cargo=20)
    hydrofleet = venv / "bin/hydrofleet"
    assert json.loads(call(hydrofleet, "run", data, *TINY_OPTIONS, "--json", cwd=tmp_path))[
        "promoted"
    ]
    assert (
        json.loads(call(hydrofleet, "predict", data / "Tug/0.wav", "--json", cwd=tmp_path))["label"]
        == "Tug"
    )
