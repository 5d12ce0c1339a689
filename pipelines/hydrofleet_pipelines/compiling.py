"""The DAGs as KFP pipelines, for this machine or for a cluster, and as YAML."""

import pkgutil
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from kfp import compiler, dsl
from kfp.dsl.base_component import BaseComponent
from kfp.dsl.pipeline_context import Pipeline

import hydrofleet_components
from hydrofleet.errors import UserError
from hydrofleet_pipelines.cluster import Cluster
from hydrofleet_pipelines.retraining import retraining
from hydrofleet_pipelines.study import study
from hydrofleet_pipelines.training import training
from hydrofleet_pipelines.tuning import tuning

DAGS: dict[str, Callable[..., Any]] = {
    dag.__name__: dag for dag in (training, tuning, study, retraining)
}


def build(name: str, cluster: Cluster | None = None) -> Any:
    if name not in DAGS:
        raise UserError(f"No pipeline {name!r}. Choose from {', '.join(DAGS)}.")

    @wraps(DAGS[name])
    def dag(*parameters: Any, **named: Any) -> Any:
        outcome = DAGS[name](*parameters, **named)
        for task in Pipeline.get_default_pipeline().tasks.values():
            # KFP's cache would miss changes to the files. The store caches results instead.
            task.set_caching_options(False)
            if cluster:
                cluster.configure(task)
        return outcome

    return dsl.pipeline(dag, name=f"hydrofleet-{name}")


def write_pipeline(name: str, cluster: Cluster, folder: Path) -> Path:
    return _write(build(name, cluster), folder / f"{name}.yaml")


def write_all(folder: Path, cluster: Cluster) -> list[Path]:
    written = [write_pipeline(name, cluster, folder) for name in DAGS]
    for module in pkgutil.iter_modules(hydrofleet_components.__path__):
        imported = import_module(f"hydrofleet_components.{module.name}")
        component = getattr(imported, module.name, None)
        if isinstance(component, BaseComponent):
            path = _write(component, folder / "components" / f"{module.name}.yaml")
            path.write_text(path.read_text().replace(Cluster.image, cluster.image))
            written.append(path)
    return written


def _write(definition: Any, path: Path) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        compiler.Compiler().compile(definition, str(path))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    return path
