"""What the run form in Kubeflow's UI says of each parameter, and what it holds at first."""

from collections.abc import Callable
from inspect import signature
from typing import Any

DATA = "s3://recordings"
NONE: list[str] = []  # compiled into the DAG, and never changed
_MEANINGS = {
    "name": "pretraining, labels, features, modules, noise, losses, cost, fusion, leakage, folds.",
    "data": "An s3:// prefix of class folders, or a manifest or a fleet file there.",
    "fleet": "The s3:// address of the fleet file, which names the USVs. May be empty.",
    "sonar": "Sonar images to pre-train on, in class folders or in Pascal VOC form. May be empty.",
    "recipe": "quick, default, paper, or the s3:// address of a YAML file.",
    "usvs": "The size of the fleet, where neither the data nor a fleet file names the USVs.",
    "overrides": 'Settings to change, such as ["train.epochs=20"].',
    "seeds": "How many times each run is repeated.",
    "only": 'Parts of the grid to keep, such as ["model=dart,resnet"].',
    "workers": "Tasks that share the work.",
}
_OF_A_STUDY = {
    "recipe": f"{_MEANINGS['recipe']} If empty, default for leakage and folds, and else paper.",
    "usvs": f"{_MEANINGS['usvs']} If 0, three for fusion, and else one.",
}


def described[Function: Callable[..., Any]](pipeline: Function) -> Function:
    """KFP reads the descriptions from the docstring."""
    meanings = _MEANINGS | (_OF_A_STUDY if pipeline.__name__ == "study" else {})
    lines = (f"    {name}: {meanings[name]}" for name in signature(pipeline).parameters)
    pipeline.__doc__ = "\n".join([str(pipeline.__doc__), "", "Args:", *lines])
    return pipeline
