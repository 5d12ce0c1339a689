"""The command that shows the whole product on simulated data."""

import json
import re
import subprocess
import sys
from typing import Any

from hydrofleet import load_model
from hydrofleet.errors import UserError
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.store import Store, open_store
from hydrofleet_cli.extras import has_kserve, kserve_install_command
from hydrofleet_cli.output import say, show
from hydrofleet_cli.predict import format_window
from hydrofleet_cli.training import run_pipeline, show_outcome


def demo() -> None:
    """Simulate three USVs, train a model, and predict the type of a vessel that is new to it."""
    from hydrofleet.bundle.metadata import LEDGER
    from hydrofleet.config.settings import Recipe
    from hydrofleet.data.listing import list_recordings
    from hydrofleet.data.recording import vessel_key
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.simulation.survey import Survey, simulate

    store = open_store()
    local_store = Store(store.home)
    data = local_store.path("demo")
    if not data.exists():
        say(f"Simulating ships heard by three USVs, into {data}")
        with local_store.writing("demo") as folder:
            simulate(folder, Survey())
    outcome = run_pipeline("training", data=str(data), sonar=str(data / "sonar"), recipe="quick")
    version = str(outcome["version"])
    splits = read_json(find_bundle(store, version) / LEDGER)["sides"]
    recordings = list_recordings(data, Recipe()).recordings
    labelled = (recording for recording in recordings if recording.label)
    example = next(item for item in labelled if splits.get(vessel_key(item.vessel)) == "test")
    audio = example.path.read_bytes()
    if has_kserve():
        say(f"Starting the endpoint of {example.usv}")
        source, windows = (
            "endpoint",
            _predict_by_endpoint(version, example.usv, audio)["predictions"],
        )
    else:
        say(f"No endpoint is started without KServe. Add it with: {kserve_install_command()}")
        source, windows = "model", load_model(version, example.usv).predict(audio)
    show(f"The {source} on {example.path}, a simulated {example.label} from the test split:")
    for window in windows:
        show(format_window(window))
    show_outcome(outcome)


def _predict_by_endpoint(version: str, usv: str, audio: bytes) -> Any:
    from urllib.request import ProxyHandler, build_opener

    serve = [sys.executable, "-P", "-m", "hydrofleet_cli", "serve"]
    serve += ["--model", version, "--usv", usv, "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = ""
            for line in server.stderr or ():
                if url := re.search(r"http://\S+:predict", line):
                    without_proxy = build_opener(ProxyHandler({}))
                    with without_proxy.open(url.group(), audio, timeout=120) as response:
                        return json.load(response)
            raise UserError(f"The endpoint did not start: {line.strip()}")
        finally:
            server.terminate()
