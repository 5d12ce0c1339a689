"""The study pipeline: a grid of runs in, one table and plot out."""

from typing import Any

from kfp import dsl

from hydrofleet_components import hints
from hydrofleet_components.conclude_study import conclude_study
from hydrofleet_components.plan_study import plan_study
from hydrofleet_components.run_cells import run_cells
from hydrofleet_pipelines.form import REQUEST, WORKERS, Field, parameters

_FIELDS = {
    "name": Field(
        str,
        "folds",
        "pretraining, labels, features, modules, noise, losses, cost, fusion, leakage, folds.",
    ),
    "recipe": Field(
        str,
        hints.STUDY_RECIPE,
        f"{REQUEST['recipe'].description} If empty, default for leakage and folds, and else paper.",
    ),
    "usvs": Field(int, 0, f"{REQUEST['usvs'].description} If 0, three for fusion, and else one."),
    "seeds": Field(int, 3, "How many times each run is repeated."),
    "only": Field(
        list[str], hints.STUDY_GRID, 'Parts of the grid to keep, such as ["model=dart,resnet"].'
    ),
    "workers": WORKERS,
}


@parameters(REQUEST | _FIELDS)
def study(**arguments: Any) -> str:
    """Trains and scores every run of a study, and registers none."""
    planned = plan_study(**arguments, kfp_run=dsl.PIPELINE_JOB_ID_PLACEHOLDER)
    plan = planned.outputs["plan"]
    with dsl.ParallelFor(planned.outputs["Output"], name="each worker") as worker:
        worker_task = run_cells(plan=plan, worker=worker)
    outcome: str = conclude_study(plan=plan, results=dsl.Collected(worker_task.output)).output
    return outcome
