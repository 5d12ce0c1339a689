"""The retraining pipeline, for a schedule: train if there is new data, then deploy the champion."""

from kfp import dsl

from hydrofleet_components.deploy import deploy
from hydrofleet_components.look_for_news import look_for_news
from hydrofleet_components.mark_trained import mark_trained
from hydrofleet_pipelines.form import DATA, NONE, described
from hydrofleet_pipelines.training import training


@described
def retraining(
    data: str = DATA,
    fleet: str = "",
    sonar: str = "",
    recipe: str = "default",
    usvs: int = 1,
    overrides: list[str] = NONE,
) -> None:
    """Trains if the data has changed, then brings every USV in the fleet file to the champion."""
    news = look_for_news(**locals()).output
    with dsl.If(news != "", "new-data"):
        outcome = training(data, fleet, sonar, recipe, usvs, overrides)
        deploy(fleet=fleet).after(mark_trained(news=news, outcome=outcome))
    with dsl.Else("no-new-data"):
        deploy(fleet=fleet)  # for USVs that were out of range last time
