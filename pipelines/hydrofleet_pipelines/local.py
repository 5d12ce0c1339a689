"""Running a pipeline on this machine with `kfp.local`."""

import builtins
import io
import json
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from kfp import local

from hydrofleet.errors import UserError
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.store import Store
from hydrofleet_components.runtime import EVENT, TASKS_AT_ONCE
from hydrofleet_pipelines.compiling import build
from hydrofleet_pipelines.forking import forking_tasks

Progress = Callable[[str, str], None]


class PipelineError(Exception):
    """A step failed for a reason that is not the user's mistake."""


def run_locally(name: str, store: Store, progress: Progress, /, **arguments: Any) -> dict[str, Any]:
    """Run a pipeline on `store` and return its outcome. `progress` gets each step and message."""
    transcript = _Transcript(progress)
    try:
        with local_runner(store) as run, redirect_stdout(transcript):
            entry = run(build(name), **arguments).output
    except KeyboardInterrupt:
        _abandon(store, transcript.run_id, "KILLED")
        raise
    except RuntimeError:
        _abandon(store, transcript.run_id, "FAILED")
        if "ERROR" in transcript.last_message:
            raise UserError(transcript.last_message["ERROR"]) from None
        with tempfile.NamedTemporaryFile(
            "w", prefix="hydrofleet-", suffix=".log", delete=False
        ) as log:
            log.write(transcript.getvalue())
        cause = transcript.last_message.get(
            "CRITICAL", "it was stopped, perhaps for lack of memory"
        )
        raise PipelineError(
            f"A step failed: {cause[:500]}. The whole log is in {log.name}."
        ) from None
    return read_json(store.path(entry))


class _Transcript(io.StringIO):
    """Keeps all that KFP and its tasks print, and passes on the tasks' own progress."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self.run_id: str | None = None
        self.last_message: dict[str, str] = {}  # by log level

    def write(self, text: str) -> int:
        if text.startswith(EVENT):
            event = json.loads(text.removeprefix(EVENT))
            self.run_id = event.get("run_id", self.run_id)
            self.last_message[event["level"]] = event["message"]
            if event["level"] == "INFO":
                self.progress(event["step"], event["message"])
        return super().write(text)


@contextmanager
def local_runner(store: Store) -> Iterator[Callable[..., Any]]:
    """Yields a function that runs a KFP pipeline on `store`, given its arguments by name."""

    def run(pipeline: Any, /, **arguments: Any) -> Any:
        executors = pipeline.component_spec.implementation.graph.deployment_spec["executors"]
        for executor in executors.values():
            executor["container"]["command"] = [*fork_prefix, *executor["container"]["command"]]
        return pipeline(**arguments)

    # kfp.local runs two iterations of a loop at once, and its tasks would import from the
    # working directory.
    environment = {TASKS_AT_ONCE: "2", "PYTHONSAFEPATH": "1"}
    environment |= {"HYDROFLEET_HOME": str(store.home), "HYDROFLEET_STORE": store.bucket}
    with (
        tempfile.TemporaryDirectory(prefix="hydrofleet-") as scratch,
        forking_tasks(scratch, environment) as fork_prefix,
        warnings.catch_warnings(),
        _restoring_print_and_logging(),
    ):
        # kfp.local warns that a task's image and resources are ignored.
        warnings.filterwarnings("ignore", module="kfp.local")
        runner = local.SubprocessRunner(use_venv=False)
        local.init(runner, pipeline_root=f"{scratch}/tasks", workspace_root=f"{scratch}/workspace")
        yield run


@contextmanager
def _restoring_print_and_logging() -> Iterator[None]:
    """kfp.local's threads always swap these, and can put them back in the wrong order."""
    root = logging.getLogger()
    original, handlers, level = builtins.print, root.handlers[:], root.level
    try:
        yield
    finally:
        builtins.print, root.handlers = original, handlers
        root.setLevel(level)


def _abandon(store: Store, run_id: str | None, status: str) -> None:
    if run_id:
        # MLflow is slow to import.
        from hydrofleet.registry.tracking import Run, connect, logging_a_failure

        with logging_a_failure():
            Run(connect(store), run_id).abandon(status)
