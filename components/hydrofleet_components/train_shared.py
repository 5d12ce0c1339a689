from typing import List  # noqa: UP035 (KFP knows a list of artifacts only by this spelling)

from kfp.dsl import Dataset, Input, Model, Output

from hydrofleet_components.definition import component


@component
def train_shared(
    job: Input[Dataset],
    features: Input[List[Dataset]],  # noqa: UP006
    backbone: Input[Model],
    shared: Output[Model],
) -> None:
    """Trains the network that the USVs share, unless each is to train its own."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import train as step
    from hydrofleet_components.runtime import get, put, task

    with task("train"):
        put(shared, entry=step.train_shared(Job(**get(job)), get(backbone)["entry"]))
