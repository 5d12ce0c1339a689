"""The command that runs the training pipeline on this machine."""

import time
from itertools import starmap
from typing import Any

from typer import Exit

from hydrofleet.storage.store import open_store
from hydrofleet_cli.options import Data, FleetFile, Json, Overrides, RecipeName, Sonar, Usvs
from hydrofleet_cli.output import say, show, show_json, show_table


def run(
    data: Data,
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    fleet: FleetFile = "",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train and evaluate a model on this machine, and register it as a new version.

    The version becomes the champion, which `predict` uses, if it passes the promotion gate.
    """
    from hydrofleet.config.recipe import load_recipe

    # The ingest step cannot check for a GPU, because on a cluster that step has none.
    if (settings := load_recipe(recipe, overrides or ())).device == "cuda":
        from hydrofleet.models.hardware import choose_device

        choose_device(settings)
    outcome = run_pipeline(
        "training",
        data=data,
        sonar=sonar or "",
        recipe=recipe,
        usvs=usvs,
        fleet=fleet,
        overrides=overrides or [],
    )
    (show_json if as_json else show_outcome)(outcome)


def run_pipeline(pipeline: str, /, **arguments: Any) -> dict[str, Any]:
    from hydrofleet_pipelines.local import PipelineError, run_locally

    started = time.monotonic()

    def progress(step: str, message: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started), 60)
        say(f"{minutes:3}:{seconds:02}  {step:<12} {message}")

    try:
        return run_locally(pipeline, open_store(), progress, **arguments)
    except PipelineError as error:
        say(str(error))
        raise Exit(1) from None


def show_outcome(outcome: dict[str, Any]) -> None:
    def with_interval(scores: dict[str, Any], name: str) -> str:
        low, high = scores["intervals"][name]
        return f"{scores[name]:.1%} ({low:.0%} to {high:.0%})"

    def row(name: str, scores: dict[str, Any]) -> tuple[Any, ...]:
        accuracy, f1 = with_interval(scores, "accuracy"), with_interval(scores, "macro_f1")
        return name, accuracy, f1, f"{scores['unknown']:.0%}", scores["groups"]

    title = "Test scores per clip, simulated" if outcome["simulated"] else "Test scores per clip"
    show(f"{title} (split: {outcome['split_by']}), with 95% intervals:")
    scored = [("fleet", outcome["metrics"]["fleet"]), *outcome["metrics"]["usvs"].items()]
    show_table(("", "accuracy", "macro F1", "unknown", "groups"), starmap(row, scored))
    for note in outcome["notes"]:
        show(note)
    verdict = "is the new champion" if outcome["promoted"] else "is registered and not promoted"
    show(f"Version {outcome['version']} {verdict}. {outcome['reason']}")
    show(f"Report: {outcome['report']}")
