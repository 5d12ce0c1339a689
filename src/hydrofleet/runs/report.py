"""A run's evaluation and its report, one self-contained HTML file, in the store and in MLflow."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hydrofleet.runs.job import Job


def publish_report(job: Job, evaluation: Mapping[str, Any]) -> None:
    job.run.artifact(job.save("evaluation", evaluation))
    template = Environment(
        loader=PackageLoader("hydrofleet", "runs"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("report.html.jinja")
    report = template.render(**evaluation, data=job.summary, figures=job.load("figures"))
    with job.store.writing(f"{job.folder}/report.html") as path:
        # A file's name need not be valid text.
        path.write_bytes(report.encode(errors="backslashreplace"))
    job.run.artifact(job.report)
