from kfp.dsl import Dataset, Input, Model, Output

from hydrofleet_components.definition import component


@component
def pretrain(job: Input[Dataset], backbone: Output[Model]) -> None:
    """Gets the backbone's starting weights, and pre-trains it on any sonar images."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import pretrain as step
    from hydrofleet_components.runtime import get, put, task

    with task("pretrain"):
        put(backbone, entry=step.pretrain(Job(**get(job))))
