from typing import List  # noqa: UP035 (KFP knows a list of artifacts only by this spelling)

from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def open_search(
    job: Input[Dataset],
    features: Input[List[Dataset]],  # noqa: UP006
    workers: int,
) -> list[str]:
    """Opens an Optuna study, or resumes it. Returns the numbers of its workers."""
    from hydrofleet.runs.job import Job
    from hydrofleet.tuning import search as step
    from hydrofleet_components.runtime import get, task

    with task("tune"):
        return step.open_search(Job(**get(job)), workers)
