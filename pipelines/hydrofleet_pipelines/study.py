"""The study pipeline: a grid of runs in, one table and plot out."""

from kfp import dsl

from hydrofleet_components.conclude_study import conclude_study
from hydrofleet_components.plan_study import plan_study
from hydrofleet_components.run_cells import run_cells


@dsl.pipeline(name="hydrofleet-study")
def study(
    name: str,
    data: str,
    home: str,
    bucket: str = "",
    sonar: str = "",
    recipe: str = "paper",
    usvs: int = 1,
    overrides: list[str] = [],  # noqa: B006 (compiled into the DAG, never mutated)
    seeds: int = 3,
    only: list[str] = [],  # noqa: B006
    workers: int = 2,
) -> str:
    """Trains and scores every run of a study, and registers none.

    Args:
        name: pretraining, labels, features, modules, noise, losses, cost, fusion, leakage or folds.
        data: A folder, a manifest or an s3:// prefix.
        home: The folder for MLflow's database, which every task must be able to reach.
        bucket: An s3:// prefix for clips, features, models and reports. Else they go to home.
        sonar: Sonar images to pre-train on, in class folders or in Pascal VOC form.
        recipe: quick, default, paper or a YAML file.
        usvs: The size of the fleet, where the data names no USVs.
        overrides: Settings to change, each as KEY=VALUE.
        seeds: How many times each run is repeated.
        only: Parts of the grid to keep, each as AXIS=VALUE,VALUE.
        workers: Tasks that share the runs.
    """
    planned = plan_study(
        name=name,
        data=data,
        sonar=sonar,
        recipe=recipe,
        overrides=overrides,
        usvs=usvs,
        seeds=seeds,
        only=only,
        workers=workers,
        home=home,
        bucket=bucket,
    ).set_caching_options(False)
    plan = planned.outputs["plan"]
    with dsl.ParallelFor(planned.outputs["Output"]) as worker:
        ran = run_cells(plan=plan, worker=worker)
    outcome: str = conclude_study(plan=plan, results=dsl.Collected(ran.output)).output
    return outcome
