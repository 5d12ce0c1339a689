from typing import List  # noqa: UP035 (KFP knows a list of artifacts only by this spelling)

from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def choose_best(
    job: Input[Dataset],
    trials: Input[List[Dataset]],  # noqa: UP006
    overrides: list[str],
) -> list[str]:
    """Returns `overrides` with the best trial's settings."""
    from hydrofleet.runs.job import Job
    from hydrofleet.tuning import search as step
    from hydrofleet_components.hints import without_hint
    from hydrofleet_components.runtime import get, task

    with task("tune"):
        return step.choose_best(Job(**get(job)), without_hint(overrides))
