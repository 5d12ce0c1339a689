"""The `hydrofleet` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from hydrofleet.errors import explanation
from hydrofleet.util.progress import log
from hydrofleet_cli import (
    data,
    demo,
    experiments,
    fetch,
    fleet,
    kubeflow,
    label,
    models,
    predict,
    releasing,
    review,
    training,
)
from hydrofleet_cli.extras import naming_missing_library, needing_full_install
from hydrofleet_cli.output import say, show

_ON_A_BOAT = predict.predict, models.serve, fleet.keys, training.recipe

app = typer.Typer(
    help="Teach a fleet of USVs to recognise ships by their sound. State lives in HYDROFLEET_HOME.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    data.simulate,
    fetch.fetch,
    label.label,
    data.ingest,
    training.run,
    experiments.tune,
    experiments.study,
    training.recipe,
    fleet.keys,
    predict.predict,
    review.review,
    models.export,
    models.serve,
    training.ui,
    kubeflow.compile,
    kubeflow.submit,
    kubeflow.schedule,
    releasing.setup,
    releasing.deploy,
    releasing.promote,
    releasing.rollback,
):
    app.command()(command if command in _ON_A_BOAT else needing_full_install(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"hydrofleet {version('hydrofleet')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except Exception as error:
        if not (message := explanation(naming_missing_library(error))):
            raise
        say(f"Error: {message}")
        sys.exit(2)
