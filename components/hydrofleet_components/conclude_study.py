from typing import List  # noqa: UP035 (KFP knows a list of artifacts only by this spelling)

from kfp.dsl import Dataset, Input

from hydrofleet_components.definition import component


@component
def conclude_study(plan: Input[Dataset], results: Input[List[Dataset]]) -> str:  # noqa: UP006
    """Writes a study's table and plot. Returns the outcome's entry."""
    from hydrofleet.studies import planning as step
    from hydrofleet_components.runtime import get, task

    with task("tabulate"):
        cells = [cell for result in results for cell in get(result)["cells"]]
        return step.conclude_study(step.Plan(**get(plan)), cells)
