from kfp.dsl import Dataset, Markdown, Output

from hydrofleet_components.definition import component


@component
def plan_study(
    name: str,
    data: str,
    sonar: str,
    recipe: str,
    overrides: list[str],
    usvs: int,
    seeds: int,
    only: list[str],
    workers: int,
    fleet: str,
    kfp_run: str,
    plan: Output[Dataset],
    mlflow_link: Output[Markdown],
) -> list[str]:
    """Lists a study's runs. Returns the numbers of the workers that share them."""
    from hydrofleet.runs.request import Request
    from hydrofleet.studies.planning import plan_study as step
    from hydrofleet_components.hints import without_hint, without_hints
    from hydrofleet_components.runtime import link_runs, put, task

    with task("plan"):
        request = Request.of(without_hints(locals()))
        new_plan = step(name, request, seeds=seeds, only=without_hint(only), workers=workers)
        put(plan, **new_plan.model_dump())
        link_runs(new_plan.run, kfp_run, plan, mlflow_link)
        return [str(number) for number in range(new_plan.workers)]
