"""The command that runs a study, which is a grid of experiments."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from hydrofleet_cli.options import Data, FleetFile, Json, Overrides, Sonar, Workers
from hydrofleet_cli.output import say, show, show_json, show_table
from hydrofleet_cli.training import run_pipeline

_NAME_HELP = (
    "The study: pretraining, labels, features, modules, noise, losses, cost, fusion, leakage "
    "or folds."
)
_RECIPE_HELP = (
    "The settings: quick, default, paper or a YAML file. The studies leakage and folds use "
    "default. The others use paper with a GPU, and quick without."
)
_USVS_HELP = "The number of USVs, if the data names none. Default: 1, or 3 for fusion."
_ONLY_HELP = "Run only these values of one axis of the study's grid. May be repeated."
_HIDDEN_COLUMNS = {"accuracy", "accuracy_sd", "accuracy_low", "accuracy_high", "macro_precision"}
_HIDDEN_COLUMNS |= {"macro_recall", "simulated"}


def study(
    name: Annotated[str, Argument(metavar="NAME", help=_NAME_HELP)],
    data: Data,
    sonar: Sonar = None,
    recipe: Annotated[str | None, Option(help=_RECIPE_HELP)] = None,
    usvs: Annotated[int | None, Option(min=1, max=256, help=_USVS_HELP)] = None,
    fleet: FleetFile = "",
    seeds: Annotated[int, Option(min=1, max=100, help="How many times to repeat each run.")] = 3,
    only: Annotated[list[str] | None, Option(metavar="AXIS=VALUE,...", help=_ONLY_HELP)] = None,
    workers: Workers = 2,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Repeat one of the paper's experiments, or cross-validate, and write a table and a plot."""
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
    say(
        "There is no GPU, so the recipe is quick. For the paper's full network, add --recipe paper."
    )
    return "quick"


def _has_gpu() -> bool:
    import torch  # This import takes seconds.

    return torch.cuda.is_available()


def _show_study(outcome: dict[str, Any]) -> None:
    def accuracy(row: dict[str, Any]) -> str:
        spread = "" if row["accuracy_sd"] is None else f" ± {100 * row['accuracy_sd']:.1f}"
        interval = f"{row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}"
        return f"{row['accuracy']:.1%}{spread} ({interval})"

    axes, rows = outcome["axes"], outcome["rows"]
    names = dict.fromkeys(name for row in rows for name in row)
    others = [name for name in names if name not in {*axes, *_HIDDEN_COLUMNS}]
    show(f"{outcome['title']}. Test accuracy, ± its spread over runs, and its 95% interval:")
    show_table(
        (*axes, "accuracy", *others),
        (
            (*(row[axis] for axis in axes), accuracy(row), *map(_format_cell, map(row.get, others)))
            for row in rows
        ),
    )
    for note in outcome["notes"]:
        show(note)
    show(f"Table: {outcome['table']}")
    show(f"Plot: {outcome['plot']}")
    if "curves" in outcome:
        show(f"Curves: {outcome['curves']}, drawn in {outcome['curves_plot']}")


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value or "")
