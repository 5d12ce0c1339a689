"""Commands that train many times over."""

import shlex
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from hydrofleet_cli.options import (
    Data,
    FleetFile,
    Json,
    Overrides,
    RecipeName,
    Sonar,
    Usvs,
)
from hydrofleet_cli.output import say, show, show_json, show_table
from hydrofleet_cli.training import run_pipeline, show_outcome

Workers = Annotated[int, Option(min=1, max=64, help="Tasks that share the work; two run at once.")]
_STUDIES = "pretraining, labels, features, modules, noise, losses, cost, fusion, leakage or folds."
_NOT_SHOWN = {"accuracy", "accuracy_sd", "accuracy_low", "accuracy_high", "macro_precision"}
_NOT_SHOWN |= {"macro_recall", "simulated"}


def tune(
    data: Data,
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    fleet: FleetFile = "",
    trials: Annotated[
        int | None, Option(min=1, help="Trials in all, with earlier ones. Default: tune.trials.")
    ] = None,
    workers: Workers = 2,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Search the recipe's tune.space on validation data, then train and gate the best trial."""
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


def study(
    name: Annotated[str, Argument(metavar="NAME", help=_STUDIES)],
    data: Data,
    sonar: Sonar = None,
    recipe: Annotated[
        str | None,
        Option(help="Default: paper with a GPU, else quick. For leakage and folds: default."),
    ] = None,
    usvs: Annotated[
        int | None, Option(min=1, max=256, help="As for run. Default: 1, or 3 for fusion.")
    ] = None,
    fleet: FleetFile = "",
    seeds: Annotated[int, Option(min=1, max=100, help="Repeats of each run.")] = 3,
    only: Annotated[
        list[str] | None,
        Option(metavar="AXIS=VALUE,...", help="Keep part of the grid. May be repeated."),
    ] = None,
    workers: Workers = 2,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Redo one of the paper's experiments, or cross-validate, as one table and plot."""
    from hydrofleet.studies.grid import find_study

    outcome = run_pipeline(
        "study",
        name=name,
        data=data,
        sonar=sonar or "",
        recipe=recipe or recipe_for_study(name, _has_gpu),
        usvs=usvs or find_study(name).usvs,
        fleet=fleet,
        overrides=overrides or [],
        seeds=seeds,
        only=only or [],
        workers=workers,
    )
    (show_json if as_json else _show_study)(outcome)


def recipe_for_study(name: str, has_gpu: Callable[[], bool]) -> str:
    from hydrofleet.studies.grid import find_study

    if (recipe := find_study(name).recipe) != "paper" or has_gpu():
        return recipe
    say("There is no GPU, so DART has the size of quick. --recipe paper gives the paper's.")
    return "quick"


def _has_gpu() -> bool:
    import torch  # which takes seconds

    return torch.cuda.is_available()


def _show_tuning(outcome: dict[str, Any]) -> None:
    from hydrofleet.config.recipe import as_overrides

    tuning = outcome["tuning"]
    untuned = tuning["untuned_val_accuracy"]
    show(
        f"Best of {tuning['trials']} trials ({tuning['pruned']} pruned): "
        f"{tuning['val_accuracy']:.1%} on {'simulated ' * outcome['simulated']}validation data"
        + (f", against {untuned:.1%} untuned." if untuned is not None else ".")
    )
    options = (f"--set {shlex.quote(own)}" for own in as_overrides(tuning["settings"]))
    show(" ".join(options) or "No trial beat the recipe as it stands.")
    show_outcome(outcome)


def _show_study(outcome: dict[str, Any]) -> None:
    def accuracy(row: dict[str, Any]) -> str:
        spread = "" if row["accuracy_sd"] is None else f" ± {100 * row['accuracy_sd']:.1f}"
        interval = f"{row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}"
        return f"{row['accuracy']:.1%}{spread} ({interval})"

    axes, rows = outcome["axes"], outcome["rows"]
    names = dict.fromkeys(name for row in rows for name in row)
    others = [name for name in names if name not in {*axes, *_NOT_SHOWN}]
    show(f"{outcome['title']}. Test accuracy, ± its spread over runs, and its 95% interval:")
    show_table(
        (*axes, "accuracy", *others),
        (
            (*(row[own] for own in axes), accuracy(row), *(_cell(row.get(own)) for own in others))
            for row in rows
        ),
    )
    for note in outcome["notes"]:
        show(note)
    show(f"Table: {outcome['table']}")
    show(f"Plot: {outcome['plot']}")
    if "curves" in outcome:
        show(f"Curves: {outcome['curves']}, drawn in {outcome['curves_plot']}")


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value or "")
