from kfp.dsl import Dataset, Input, Output

from hydrofleet_components.definition import component


@component
def featurise(job: Input[Dataset], part: str, features: Output[Dataset]) -> None:
    """Computes the features that the cache lacks, for one part of the shards, such as 2/8."""
    from hydrofleet.runs.job import Job
    from hydrofleet.steps import featurise as step
    from hydrofleet_components.runtime import get, put, share_cores, task

    with task("featurise"):
        number, parts = map(int, part.split("/"))
        share_cores(parts)
        put(features, entry=step.featurise(Job(**get(job)), number, parts))
