"""The command that searches for better settings."""

import shlex
from typing import Annotated, Any

from typer import Option

from hydrofleet_cli.options import (
    Data,
    FleetFile,
    Json,
    Overrides,
    RecipeName,
    Sonar,
    Usvs,
    Workers,
)
from hydrofleet_cli.output import show, show_json
from hydrofleet_cli.training import run_pipeline, show_outcome

_TRIALS_HELP = "The number of trials, counting earlier ones. Default: the setting tune.trials."


def tune(
    data: Data,
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    fleet: FleetFile = "",
    trials: Annotated[int | None, Option(min=1, help=_TRIALS_HELP)] = None,
    workers: Workers = 2,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Search for the settings that do best on validation data, then train a model with them.

    The recipe's setting tune.space says which settings to search, and over what ranges.
    """
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.tuning.space import check_space

    overrides = [*(overrides or ()), *([f"tune.trials={trials}"] if trials else ())]
    check_space(load_recipe(recipe, overrides))
    outcome = run_pipeline(
        "tuning",
        fleet=fleet,
        data=data,
        sonar=sonar or "",
        recipe=recipe,
        usvs=usvs,
        overrides=overrides,
        workers=workers,
    )
    (show_json if as_json else _show_tuning)(outcome)


def _show_tuning(outcome: dict[str, Any]) -> None:
    from hydrofleet.config.recipe import as_overrides

    tuning = outcome["tuning"]
    untuned = tuning["untuned_val_accuracy"]
    kind = "simulated validation" if outcome["simulated"] else "validation"
    show(
        f"Best of {tuning['trials']} trials ({tuning['pruned']} pruned): "
        f"{tuning['val_accuracy']:.1%} on {kind} data"
        + (f", against {untuned:.1%} untuned." if untuned is not None else ".")
    )
    options = (f"--set {shlex.quote(setting)}" for setting in as_overrides(tuning["settings"]))
    show(" ".join(options) or "No trial beat the recipe as it stands.")
    show_outcome(outcome)
