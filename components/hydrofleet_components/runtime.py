"""What components use inside their tasks.

KFP ships only a component's own function, so each imports what it needs in its body. Artifacts
hold the names of entries in the store and not their bytes, so a task reads only what it needs.
"""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kfp.dsl import Artifact

from hydrofleet.errors import explanation
from hydrofleet.util.progress import log

if TYPE_CHECKING:
    from hydrofleet.registry.tracking import Run

EVENT = "hydrofleet-event "
TASKS_AT_ONCE = "HYDROFLEET_TASKS_AT_ONCE"


class _JsonLogHandler(logging.Handler):
    """Prints the library's log as JSON lines, which stand out from whatever else a task prints."""

    def __init__(self, step: str) -> None:
        super().__init__()
        self.step = step

    def emit(self, record: logging.LogRecord) -> None:
        event = {"step": self.step, "level": record.levelname, "message": record.getMessage()}
        if run_id := getattr(record, "run_id", None):
            event["run_id"] = run_id
        sys.stdout.write(f"{EVENT}{json.dumps(event)}\n")
        sys.stdout.flush()


@contextmanager
def task(step: str) -> Iterator[None]:
    """Report progress under the name `step`, and a user's mistake without a traceback."""
    log.handlers, log.propagate = [_JsonLogHandler(step)], False
    log.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        if message := explanation(error):
            log.error("%s", message)
            sys.exit(2)
        log.critical("%s: %s", type(error).__name__, error)
        raise


def share_cores(tasks: int) -> None:
    """Use this task's share of the cores, when several of the `tasks` share one machine."""
    import torch

    at_once = min(tasks, int(os.environ.get(TASKS_AT_ONCE, "1")))
    torch.set_num_threads(max(1, torch.get_num_threads() // at_once))


def link_runs(run: "Run", kfp_run: str, artifact: Artifact, link: Artifact) -> None:
    """Have the KFP run and the MLflow run name each other, and link to each other on a cluster."""
    tags, text = {"kfp_run_id": kfp_run}, f"MLflow run {run.id}"
    if kfp_ui := os.environ.get("HYDROFLEET_KFP_UI"):
        tags["mlflow.note.content"] = f"[The run in Kubeflow]({kfp_ui}/#/runs/details/{kfp_run})"
    if mlflow_ui := os.environ.get("HYDROFLEET_MLFLOW_UI"):
        experiment = run.client.get_run(run.id).info.experiment_id
        page = f"experiments/{experiment}/runs/{run.id}?workflowType=machine_learning"
        text = f"[{text}]({mlflow_ui}/#/{page})"
    run.tags(tags)
    artifact.metadata["mlflow_run_id"] = run.id
    Path(link.path).write_text(text)


def put(artifact: Artifact, **content: Any) -> None:
    Path(artifact.path).write_text(json.dumps(content))


def get(artifact: Artifact) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(Path(artifact.path).read_text())
    return content
