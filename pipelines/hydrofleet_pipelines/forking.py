"""Local tasks as forks of one process that has done their imports, which take seconds each time.

That process imports while tasks run, in the order that a pipeline needs things. It never computes,
as torch's threads and CUDA would not survive a fork.
"""

import json
import multiprocessing
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

_FIRST = "kfp.dsl.executor_main", "hydrofleet_components.runtime", "hydrofleet.steps.ingest"
_LATER = (
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
    "torch",
    "hydrofleet.steps.build",
    "hydrofleet.steps.evaluate",
    "hydrofleet.steps.promote",
)
# A run whose results are all cached needs none of these, and has no task that lasts a second.
_FOR_WORK = (
    "librosa.filters",
    "torch._dynamo",
    "hydrofleet.models.timm_backbone",
    "hydrofleet.steps.illustrate",
    "hydrofleet.training.teaching",
)
_DONE = "hydrofleet-task-succeeded\n"

RunTask = Callable[..., int]


@contextmanager
def forking_tasks(environment: dict[str, str]) -> Iterator[RunTask]:
    """Yields what stands in for KFP's `run_local_subprocess`."""
    ours, theirs = socket.socketpair()
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=os.environ | environment | {"_KFP_RUNTIME": "true"},
        )

    def run_task(full_command: list[str], env_vars: dict[str, str] | None = None) -> int:
        _shell, _option, _script, source, *arguments = full_command
        reader, writer = socket.socketpair()
        with reader, reader.makefile(errors="replace") as lines:
            try:
                with writer:
                    socket.send_fds(ours, [b"."], [writer.fileno()])
                reader.sendall(json.dumps([source, arguments, env_vars or {}]).encode() + b"\n")
                succeeded = False
                for line in lines:
                    succeeded |= line == _DONE
                    print(line, end="")
            except ConnectionError:
                return 1
        return 0 if succeeded else 1

    try:
        yield run_task
    finally:
        ours.close()
        parent.terminate()
        parent.wait()


def _fork_on_request(requests: socket.socket) -> None:
    """Until the run ends or is killed, and its tasks with it."""

    def stop(*_: object) -> None:
        for task in multiprocessing.active_children():
            task.kill()
            task.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, stop)
    for name in _FIRST:
        import_module(name)
    later = [*_LATER, *_FOR_WORK]
    while True:
        if later and not select.select([requests], [], [], later[0] == _FOR_WORK[0])[0]:
            import_module(later.pop(0))
        elif channels := socket.recv_fds(requests, 1, 1)[1]:
            multiprocessing.get_context("fork").Process(target=_execute, args=channels).start()
            os.close(channels[0])
        else:
            stop()


def _execute(channel: int) -> None:
    """What a component's command does in a container."""
    from kfp.dsl.executor_main import executor_main

    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(channel, 1)
    os.dup2(channel, 2)
    with os.fdopen(channel) as request:
        source, arguments, variables = json.loads(request.readline())
    os.environ.update(variables)
    with tempfile.TemporaryDirectory() as folder:
        (module := Path(folder, "ephemeral_component.py")).write_text(source)
        sys.argv[1:] = ["--component_module_path", str(module), *arguments]
        executor_main()
    print(f"\n{_DONE}", end="")


if __name__ == "__main__":
    _fork_on_request(socket.socket(fileno=os.dup(0)))
