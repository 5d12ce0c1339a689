"""The report: one HTML file that needs nothing else."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_report(
    evaluation: Mapping[str, Any], summary: Mapping[str, Any], figures: Mapping[str, Any]
) -> str:
    environment = Environment(
        loader=PackageLoader("hydrofleet", "evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("report.html.jinja")
    return template.render(**evaluation, data=summary, figures=figures)
