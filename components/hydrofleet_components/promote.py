from kfp.dsl import Dataset, Input, Metrics, Model

from hydrofleet_components.definition import component


@component
def promote(job: Input[Dataset], bundle: Input[Model], scores: Input[Metrics]) -> str:
    """Registers the bundle, as the champion if it passed the gate. Returns the outcome's entry."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import promote as step
    from hydrofleet_components.runtime import get, task

    with task("promote"):
        return step.promote(Job(**get(job)), get(bundle)["entry"], get(scores))
