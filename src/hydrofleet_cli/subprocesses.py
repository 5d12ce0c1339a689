"""Running another program's server until it is stopped."""

import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from hydrofleet.errors import UserError


def run_server(name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
    """What it prints goes to a log, which is kept only if it fails."""
    with tempfile.NamedTemporaryFile(prefix="hydrofleet-", suffix=".log", delete=False) as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if status := server.wait():
            lines = Path(log.name).read_text(errors="replace").strip().splitlines()
            cause = lines[-1][:300] if lines and status > 0 else f"status {status}"
            raise UserError(f"{name} stopped: {cause.rstrip('.')}. The whole log is in {log.name}.")
    except KeyboardInterrupt:
        server.terminate()
        server.wait()
    Path(log.name).unlink()
