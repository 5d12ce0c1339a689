"""Commands that train, and that show settings and past runs."""

import os
import sys
import time
from typing import Annotated, Any

from typer import Argument, Exit

from hydrofleet.errors import UserError
from hydrofleet.storage.store import open_store
from hydrofleet_cli.loopback import HOST, listen
from hydrofleet_cli.options import (
    Data,
    FleetFile,
    Json,
    Overrides,
    Port,
    RecipeName,
    Sonar,
    Usvs,
)
from hydrofleet_cli.output import say, show, show_json, show_table
from hydrofleet_cli.subprocesses import run_server


def run(
    data: Data,
    sonar: Sonar = None,
    recipe: RecipeName = "default",
    usvs: Usvs = 1,
    fleet: FleetFile = "",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Run the whole pipeline here: ingest, featurise, pre-train, train, fuse, evaluate, promote."""
    from hydrofleet.config.recipe import load_recipe

    # Here and not in ingest, which on a cluster has no GPU of its own.
    if (settings := load_recipe(recipe, overrides or ())).device == "cuda":
        from hydrofleet.models.hardware import choose_device  # torch takes seconds to import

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
    def figure(scores: dict[str, Any], name: str) -> str:
        low, high = scores["intervals"][name]
        return f"{scores[name]:.1%} ({low:.0%} to {high:.0%})"

    metrics = outcome["metrics"]
    show(
        f"Test scores per clip{', simulated' * outcome['simulated']} "
        f"(split: {outcome['split_by']}), with 95% intervals:"
    )
    show_table(
        ("", "accuracy", "macro F1", "unknown", "groups"),
        (
            (
                name,
                figure(scores, "accuracy"),
                figure(scores, "macro_f1"),
                f"{scores['unknown']:.0%}",
                scores["groups"],
            )
            for name, scores in [("fleet", metrics["fleet"]), *metrics["usvs"].items()]
        ),
    )
    for note in outcome["notes"]:
        show(note)
    fate = "is the new champion" if outcome["promoted"] else "is registered and not promoted"
    show(f"Version {outcome['version']} {fate}. {outcome['reason']}")
    show(f"Report: {outcome['report']}")


def recipe(
    name: Annotated[str, Argument(help="quick, default, paper or a YAML file.")] = "default",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print every setting of a recipe, as a file that --recipe takes."""
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.config.yaml_files import dump_yaml

    values = load_recipe(name, overrides or ()).model_dump(mode="json")
    if as_json:
        show_json(values)
    else:
        print(dump_yaml(values), end="")


def ui(port: Port = 5000) -> None:
    """Open MLflow on the local store."""
    from hydrofleet.registry.tracking import is_tracked, open_experiment, server_of, tracking_uri

    store = open_store()
    if server_of(store):
        raise UserError(
            "This store's runs are on the server that MLFLOW_TRACKING_URI names. Open that."
        )
    if not is_tracked(store):
        raise UserError(f"No runs in {store.root} yet. Start one with `hydrofleet run DATA`.")
    with listen(port) as free:
        port = free.getsockname()[1]
    page = f"#/experiments/{open_experiment(store)}/runs?workflowType=machine_learning"
    say(f"MLflow is starting at http://{HOST}:{port}/{page}")
    options = {
        "host": HOST,
        "port": port,
        "workers": 1,
        "backend-store-uri": tracking_uri(store),
        "default-artifact-root": store.address("artifacts"),
        "uvicorn-opts": "--no-access-log",
    }
    server = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    server += [f"--{name}={value}" for name, value in options.items()]
    # One worker and no job runner take a fraction of the memory. The catalogue is a download.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    run_server("MLflow", server, os.environ | environment)
