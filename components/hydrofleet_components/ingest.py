from kfp.dsl import Dataset, Markdown, Output

from hydrofleet_components.definition import component


@component
def ingest(
    data: str,
    fleet: str,
    sonar: str,
    recipe: str,
    overrides: list[str],
    usvs: int,
    kfp_run: str,
    job: Output[Dataset],
    mlflow_link: Output[Markdown],
) -> list[str]:
    """Cuts the recordings into clips and splits them. Returns the USVs' names."""
    from hydrofleet.runs.request import Request
    from hydrofleet.steps import ingest as step
    from hydrofleet_components.hints import without_hints
    from hydrofleet_components.runtime import link_runs, put, task

    with task("ingest"):
        new_job = step.ingest(Request.of(without_hints(locals())))
        put(job, **new_job.model_dump())
        link_runs(new_job.run, kfp_run, job, mlflow_link)
        return new_job.data.usvs
