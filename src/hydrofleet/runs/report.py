"""Keeping a run's evaluation and its report, in the store and in MLflow."""

from collections.abc import Mapping
from typing import Any

from hydrofleet.evaluation.report import render_report
from hydrofleet.runs.job import Job


def publish_report(job: Job, evaluation: Mapping[str, Any]) -> None:
    job.run.artifact(job.save("evaluation", evaluation))
    report = render_report(evaluation, job.summary, job.load("figures"))
    with job.store.writing(f"{job.folder}/report.html") as path:
        # A file's name need not be valid text.
        path.write_bytes(report.encode(errors="backslashreplace"))
    job.run.artifact(job.report)
