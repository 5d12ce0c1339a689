from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def conclude_tuning(job: Input[Dataset], outcome: str) -> str:
    """Links the search to the run of its best trial. Returns the outcome's entry."""
    from hydrofleet.runs.job import Job
    from hydrofleet.tuning import search as step
    from hydrofleet_components.runtime import get, task

    with task("tune"):
        return step.conclude_tuning(Job(**get(job)), outcome)
