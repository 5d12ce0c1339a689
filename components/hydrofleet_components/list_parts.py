from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def list_parts(job: Input[Dataset]) -> list[str]:
    """Shares the shards out among the tasks that will featurise them."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps.ingest import parts_to_featurise
    from hydrofleet_components.runtime import get, task

    with task("featurise"):
        return parts_to_featurise(Job(**get(job)))
