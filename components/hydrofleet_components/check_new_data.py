from hydrofleet_components.definition import component


@component
def check_new_data(
    data: str, fleet: str, sonar: str, recipe: str, overrides: list[str], usvs: int
) -> str:
    """Returns a name for this data and these settings, or nothing if a run has trained on them."""
    from hydrofleet.runs.request import Request
    from hydrofleet.steps import new_data as step
    from hydrofleet_components.hints import without_hints
    from hydrofleet_components.runtime import task

    with task("check data"):
        return step.check_new_data(Request.of(without_hints(locals())))
