"""The command that serves MLflow's web page."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.store import open_store
from hydrofleet_cli.loopback import HOST, listen
from hydrofleet_cli.options import Port
from hydrofleet_cli.output import say


def ui(port: Port = 5000) -> None:
    """Serve MLflow's web page on this machine, to browse and compare runs."""
    from hydrofleet.registry.tracking import is_tracked, open_experiment, server_of, tracking_uri

    store = open_store()
    if server_of(store):
        raise UserError(
            "This store's runs are on the server that MLFLOW_TRACKING_URI names. Open that."
        )
    if not is_tracked(store):
        raise UserError(f"No runs in {store.root} yet. Start one with `hydrofleet run DATA`.")
    with listen(port) as listener:
        port = listener.getsockname()[1]
    page = f"#/experiments/{open_experiment(store)}/runs?workflowType=machine_learning"
    say(f"MLflow is starting at http://{HOST}:{port}/{page}")
    options = {
        "host": HOST,
        "port": port,
        "workers": 1,
        "backend-store-uri": tracking_uri(store),
        "default-artifact-root": store.address("artifacts"),
        "uvicorn-opts": "--no-access-log",
    }
    server = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    server += [f"--{name}={value}" for name, value in options.items()]
    # One worker and no job runner save most of the memory. The model catalogue would be downloaded.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    _run_until_stopped(server, os.environ | environment)


def _run_until_stopped(command: list[str], environment: dict[str, str]) -> None:
    """Runs the server with its output in a log file, which is kept only if the server fails."""
    with tempfile.NamedTemporaryFile(prefix="hydrofleet-", suffix=".log", delete=False) as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if status := server.wait():
            lines = Path(log.name).read_text(errors="replace").strip().splitlines()
            cause = lines[-1][:300] if lines and status > 0 else f"status {status}"
            raise UserError(f"MLflow stopped: {cause.rstrip('.')}. The whole log is in {log.name}.")
    except KeyboardInterrupt:
        server.terminate()
        server.wait()
    Path(log.name).unlink()
