"""Keeping a run's evaluation and its report, in the store and in MLflow."""

from collections.abc import Mapping
from typing import Any

from hydrofleet.evaluation.report import render_report
from hydrofleet.formats import write_json
from hydrofleet.steps.job import Job


def publish(job: Job, evaluation: Mapping[str, Any]) -> None:
    with job.store.writing(f"{job.folder}/evaluation.json") as path:
        write_json(path, evaluation)
    with job.store.writing(f"{job.folder}/report.html") as path:
        # A file's name need not be valid text.
        path.write_bytes(render_report(evaluation, job.summary).encode(errors="backslashreplace"))
    for name in ("report.html", "evaluation.json"):
        job.run.artifact(job.store.path(f"{job.folder}/{name}"))
