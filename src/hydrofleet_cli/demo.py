"""The whole product in one command, on simulated data."""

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
from hydrofleet_cli.predict import describe
from hydrofleet_cli.training import run_pipeline, show_outcome


def demo() -> None:
    """Simulate three USVs, train them, and ask an endpoint about a vessel that it has not heard."""
    from hydrofleet.bundle.metadata import LEDGER
    from hydrofleet.config.settings import Recipe
    from hydrofleet.data.listing import list_recordings
    from hydrofleet.data.recording import vessel_key
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.simulation.survey import Survey, simulate

    store = open_store()
    here = Store(store.home)
    data = here.path("demo")
    if not data.exists():
        say(f"Simulating ships heard by three USVs, into {data}")
        with here.writing("demo") as folder:
            simulate(folder, Survey())
    outcome = run_pipeline("training", data=str(data), sonar=str(data / "sonar"), recipe="quick")
    version = str(outcome["version"])
    sides = read_json(find_bundle(store, version) / LEDGER)["sides"]
    recordings = list_recordings(data, Recipe()).recordings
    unheard = next(r for r in recordings if r.label and sides.get(vessel_key(r.vessel)) == "test")
    recording = unheard.path.read_bytes()
    if has_kserve():
        say(f"Starting the endpoint of {unheard.usv}")
        asked, windows = "endpoint", _ask(version, unheard.usv, recording)["predictions"]
    else:
        say(f"No endpoint is started without KServe. Add it with: {kserve_install_command()}")
        asked, windows = "model", load_model(version, unheard.usv).predict(recording)
    show(f"The {asked} on {unheard.path}, a simulated {unheard.label} from the test side:")
    for window in windows:
        show(describe(window))
    show_outcome(outcome)


def _ask(version: str, usv: str, recording: bytes) -> Any:
    from urllib.request import ProxyHandler, build_opener

    serve = [
        sys.executable,
        "-P",
        "-m",
        "hydrofleet_cli",
        "serve",
        "--model",
        version,
        "--usv",
        usv,
        "--port",
        "0",
    ]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            for said in server.stderr or ():
                if url := re.search(r"http://\S+:predict", said):
                    direct = build_opener(ProxyHandler({}))
                    with direct.open(url.group(), recording, timeout=120) as response:
                        return json.load(response)
            raise UserError(f"The endpoint did not start: {said.strip()}")
        finally:
            server.terminate()
