"""The commands of the README and the tutorial, as they are written.

They use fixed ports, so each page runs in network and process namespaces of its own.
"""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from helpers import CHECKOUT, hydrofleet, tone_folders, write_tone
from hydrofleet.config.recipe import load_recipe
from hydrofleet.simulation.survey import Survey, simulate


@pytest.fixture
def run_page(tmp_path):
    """Leaves out the lines that call `make`, which CI runs itself."""
    hf_hub_download(f"timm/{load_recipe('default').model.backbone}", "model.safetensors")
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
    }

    def run(page, folder, then=""):
        blocks = re.findall(r"(?s)```sh\n(.*?)```", (CHECKOUT / page).read_text())
        script = re.sub(r"(?m)^make .*", "", "".join(["ip link set lo up\n", *blocks, then]))
        isolated = "unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"
        result = subprocess.run(
            [*isolated, "bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=1_200,
        )
        assert result.returncode == 0, result.stderr[-3_000:]
        return result.stdout + result.stderr

    return run


def test_the_tutorial(run_page, tmp_path):
    (tmp_path / "checkout").mkdir()
    output, folder = run_page("docs/tutorial.md", tmp_path / "checkout"), tmp_path / "tutorial"

    before, after = map(int, re.findall(r"training on (\d+) labelled", output))
    assert after > before
    with (folder / "ships.csv").open() as table:
        assert list(csv.DictReader(table))
    assert len(json.loads((folder / "response.json").read_text())["predictions"]) == 120
    assert "hydrofleet_drift" in output
    assert (folder / "model.onnx").is_file()


def test_the_readme(run_page, tmp_path):
    tone_folders(tmp_path / "recordings", Cargo=20, Tug=20, unlabelled=4)
    tug = (tmp_path / "recordings/Tug/0.wav").read_bytes()
    (tmp_path / "passage.wav").write_bytes(tug)
    write_tone(tmp_path / "archive/long.wav", seconds=60)
    # The page leaves its servers, and its requests to the fleet, in the background.
    ask_the_servers = """
        wait $(jobs -p | tail -3)
        curl -sf --retry 9 --retry-connrefused 127.0.0.1:8080/v1/models/hydrofleet
        curl -sf --retry 9 --retry-connrefused 127.0.0.1:5000/health
    """
    output = run_page("README.md", tmp_path, ask_the_servers)

    assert len(re.findall(r'"predictions":\[\{[^}]*"label":"Tug"', output)) == 3
    assert all(
        (tmp_path / name).exists() for name in ("ships.csv", "model.onnx", "recordings/review")
    )


def test_the_demo_on_a_smaller_survey(home):
    simulate(home / "demo", Survey(usvs=2, vessels=5, seconds=5, labelled=1, images=5))
    assert re.search(
        r"The endpoint on .* from the test split:\n +0.0 to 5.0 s", hydrofleet("demo").stdout
    )
