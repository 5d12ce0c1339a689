from kfp.dsl import Dataset, Input, Model, Output

from hydrofleet_components.definition import component


@component
def train_usv(job: Input[Dataset], start: Input[Model], usv: str, network: Output[Model]) -> None:
    """Trains one USV's network."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import train as step
    from hydrofleet_components.runtime import get, put, share_cores, task

    with task(f"train {usv}"):
        loaded_job = Job(**get(job))
        share_cores(len(loaded_job.data.usvs))
        put(network, usv=usv, entry=step.train_usv(loaded_job, get(start)["entry"], usv))
