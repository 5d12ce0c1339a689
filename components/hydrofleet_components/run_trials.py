from kfp.dsl import Dataset, Input, Model, Output

from hydrofleet_components.definition import component


@component
def run_trials(
    job: Input[Dataset],
    backbone: Input[Model],
    worker: str,
    workers: int,
    trials: Output[Dataset],
) -> None:
    """Runs trials beside the other workers until the study has enough."""
    from hydrofleet.runs.job import Job
    from hydrofleet.tuning import search as step
    from hydrofleet_components.runtime import get, put, share_cores, task

    with task(f"worker {int(worker) + 1}"):
        share_cores(workers)
        put(trials, count=step.run_trials(Job(**get(job)), int(worker)))
