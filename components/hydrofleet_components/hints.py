"""Defaults that explain a parameter, as Kubeflow's run form shows no descriptions.

A hint that is left as it is means the same as an empty value.
"""

from collections.abc import Mapping
from typing import Any

FLEET = "none (or s3://BUCKET/fleet.yaml, which lists the USVs)"
SONAR = "none (or s3://BUCKET/FOLDER of sonar images to pre-train on)"
OVERRIDES = ["none (or settings to change, such as train.epochs=20)"]
STUDY_RECIPE = "the study's own (or quick, default or paper)"
STUDY_GRID = ["the whole grid (or a part, such as model=dart,resnet)"]
_HINTS = FLEET, SONAR, STUDY_RECIPE, *OVERRIDES, *STUDY_GRID


def without_hint(value: Any) -> Any:
    if isinstance(value, list):
        return [item for item in value if item not in _HINTS]
    return "" if value in _HINTS else value


def without_hints(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: without_hint(value) for name, value in arguments.items()}
