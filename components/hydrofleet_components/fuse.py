from typing import List  # noqa: UP035 (KFP knows a list of artifacts only by this spelling)

from kfp.dsl import Dataset, Input, Model, Output

from hydrofleet_components.definition import component


@component
def fuse(job: Input[Dataset], networks: Input[List[Model]], bundle: Output[Model]) -> None:  # noqa: UP006
    """Fits the fleet's fusion head and packs it with the networks."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import fuse as step
    from hydrofleet_components.runtime import get, put, task

    with task("fuse"):
        trained = {network["usv"]: network["entry"] for network in map(get, networks)}
        put(bundle, entry=step.fuse(Job(**get(job)), trained))
