"""The pipelines' parameters, as the run form in Kubeflow's UI shows them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Any, NamedTuple

from hydrofleet_components import hints


class Field(NamedTuple):
    annotation: Any
    default: Any
    description: str


REQUEST = {
    "data": Field(
        str,
        "s3://recordings",
        "An s3:// prefix of class folders, or a manifest or a fleet file there.",
    ),
    "fleet": Field(
        str, hints.FLEET, "The s3:// address of the fleet file, which names the USVs. May be empty."
    ),
    "sonar": Field(
        str,
        hints.SONAR,
        "Sonar images to pre-train on, in class folders or in Pascal VOC form. May be empty.",
    ),
    "recipe": Field(str, "default", "quick, default, paper, or the s3:// address of a YAML file."),
    "usvs": Field(
        int, 1, "The size of the fleet, where neither the data nor a fleet file names the USVs."
    ),
    "overrides": Field(
        list[str], hints.OVERRIDES, 'Settings to change, such as ["train.epochs=20"].'
    ),
}
WORKERS = Field(int, 2, "Tasks that share the work.")


def parameters(fields: dict[str, Field]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a DAG `fields` as its parameters, and passes them to it by name.

    KFP reads them only from a function's signature and docstring, and passes them by position.
    """
    declared = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)
        for name, (annotation, default, _) in fields.items()
    ]
    descriptions = [f"    {name}: {field.description}" for name, field in fields.items()]

    def decorate(dag: Callable[..., Any]) -> Callable[..., Any]:
        form = signature(dag).replace(parameters=declared)

        @wraps(dag)
        def pipeline(*values: Any, **named: Any) -> Any:
            return dag(**form.bind(*values, **named).arguments)

        pipeline.__signature__ = form  # type: ignore[attr-defined]
        pipeline.__doc__ = "\n".join([str(dag.__doc__), "", "Args:", *descriptions])
        return pipeline

    return decorate
