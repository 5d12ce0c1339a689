from kfp.dsl import Dataset, Input, Output

from hydrofleet_components.definition import component


@component
def featurise(job: Input[Dataset], features: Output[Dataset]) -> None:
    """Computes the features of the clips that are not in the cache."""
    from hydrofleet.steps import featurise as step
    from hydrofleet.steps.job import Job
    from hydrofleet_components.runtime import get, put, task

    with task("featurise"):
        put(features, entry=step.featurise(Job(**get(job))))
