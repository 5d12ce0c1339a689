from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def list_parts(job: Input[Dataset]) -> list[str]:
    """Divides the shards among the tasks that will featurise them."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import list_parts as step
    from hydrofleet_components.runtime import get, task

    with task("featurise"):
        return step.list_parts(Job(**get(job)))
