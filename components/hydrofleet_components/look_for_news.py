from hydrofleet_components.definition import component


@component
def look_for_news(
    data: str, fleet: str, sonar: str, recipe: str, overrides: list[str], usvs: int
) -> str:
    """Returns a name for the data and settings as they are, or nothing if already trained on."""
    from hydrofleet.steps import news as step
    from hydrofleet.steps.ingest import Request
    from hydrofleet_components.runtime import task

    with task("look"):
        return step.look_for_news(Request.of(locals()))
