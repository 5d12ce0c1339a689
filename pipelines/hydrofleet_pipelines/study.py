"""The study pipeline: a grid of runs in, one table and plot out."""

from kfp import dsl

from hydrofleet_components.conclude_study import conclude_study
from hydrofleet_components.plan_study import plan_study
from hydrofleet_components.run_cells import run_cells
from hydrofleet_pipelines.form import DATA, NONE, described


@described
def study(
    name: str = "folds",
    data: str = DATA,
    fleet: str = "",
    sonar: str = "",
    recipe: str = "",
    usvs: int = 0,
    overrides: list[str] = NONE,
    seeds: int = 3,
    only: list[str] = NONE,
    workers: int = 2,
) -> str:
    """Trains and scores every run of a study, and registers none."""
    planned = plan_study(**locals(), kfp_run=dsl.PIPELINE_JOB_ID_PLACEHOLDER)
    plan = planned.outputs["plan"]
    with dsl.ParallelFor(planned.outputs["Output"]) as worker:
        ran = run_cells(plan=plan, worker=worker)
    outcome: str = conclude_study(plan=plan, results=dsl.Collected(ran.output)).output
    return outcome
