from kfp.dsl import Dataset, Input, Output

from hydrofleet_components.definition import component


@component
def run_cells(plan: Input[Dataset], worker: str, results: Output[Dataset]) -> None:
    """Trains and scores one worker's share of a study's runs."""
    from hydrofleet.studies import cells as step
    from hydrofleet.studies.planning import Plan
    from hydrofleet_components.runtime import get, put, share_cores, task

    with task(f"worker {int(worker) + 1}"):
        loaded_plan = Plan(**get(plan))
        share_cores(loaded_plan.workers)
        put(results, cells=list(step.run_cells(loaded_plan, int(worker))))
