"""Local tasks as forks of one process that has done their imports, which take seconds each time.

That process imports while tasks run, in the order that a pipeline needs things. multiprocessing's
forkserver must import everything before its first task, which would slow refusals and cached runs.
It never computes, as torch's threads and CUDA would not survive a fork.
"""

import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path
from socketserver import ForkingUnixStreamServer, StreamRequestHandler

from hydrofleet_pipelines import task_client

_IMPORT_FIRST = "kfp.dsl.executor_main", "hydrofleet_components.runtime", "hydrofleet.steps.ingest"
_IMPORT_NEXT = (
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
    "torch",
    "hydrofleet.studies.in_process",
    "hydrofleet.steps.evaluate",
    "hydrofleet.steps.promote",
)
# These wait for an idle second, which a fully cached run, with no need of them, never has.
_IMPORT_IF_IDLE = (
    "librosa.filters",
    "torch._dynamo",
    "hydrofleet.models.timm_backbone",
    "hydrofleet.models.onnx_export",
    "hydrofleet.runs.figures",
    "hydrofleet.training.mean_teacher",
)


@contextmanager
def forking_tasks(folder: str, environment: dict[str, str]) -> Iterator[list[str]]:
    """Yields what to put before a component's command to have it run in a fork."""
    with subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", __name__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | environment | {"_KFP_RUNTIME": "true"},
    ) as server:
        try:
            assert server.stdout
            server.stdout.readline()  # The server prints a line once it listens.
            yield ["python3", "-P", "-m", task_client.__name__, folder]
        finally:
            server.terminate()
            server.wait()  # After an interrupt, `with` would not.


class _TaskHandler(StreamRequestHandler):
    def handle(self) -> None:
        """Do what a component's command would do in a container."""
        from kfp.dsl.executor_main import executor_main  # Only the server needs this.

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(self.request.fileno(), 1)
        os.dup2(self.request.fileno(), 2)
        _shell, _option, _script, source, *arguments = os.fsdecode(self.rfile.read()).split("\0")
        with tempfile.TemporaryDirectory() as folder:
            (module := Path(folder, "ephemeral_component.py")).write_text(source)
            sys.argv[1:] = ["--component_module_path", str(module), *arguments]
            executor_main()
        print(f"\n{task_client.SUCCEEDED}", end="")


def _serve(folder: str) -> None:
    """Serve until the run ends or is killed, which closes standard input. Then kill every task."""

    def stop(*_: object) -> None:
        for task in server.active_children or ():
            os.kill(task, signal.SIGKILL)
        server.server_close()
        os._exit(0)

    with chdir(folder):
        server = ForkingUnixStreamServer(task_client.SOCKET, _TaskHandler)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, stop)
    print()
    for name in _IMPORT_FIRST:
        import_module(name)
    pending = [*_IMPORT_NEXT, *_IMPORT_IF_IDLE]
    while True:
        timeout = None
        if pending:
            timeout = 1 if pending[0] == _IMPORT_IF_IDLE[0] else 0
        ready, _, _ = select.select([server, sys.stdin], [], [], timeout)
        if sys.stdin in ready:
            stop()
        elif ready:
            server.handle_request()
        else:
            import_module(pending.pop(0))


if __name__ == "__main__":
    _serve(sys.argv[1])
