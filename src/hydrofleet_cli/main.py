"""The `hydrofleet` command."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from hydrofleet.errors import explanation
from hydrofleet.util.progress import log
from hydrofleet_cli.data import ingest
from hydrofleet_cli.demo import demo
from hydrofleet_cli.experiments import study
from hydrofleet_cli.export import export
from hydrofleet_cli.extras import explain_missing_library, requiring_full_install
from hydrofleet_cli.fetch import fetch
from hydrofleet_cli.fleet import keys
from hydrofleet_cli.kubeflow import compile, schedule, submit
from hydrofleet_cli.label import label
from hydrofleet_cli.models import serve
from hydrofleet_cli.output import say, show
from hydrofleet_cli.predict import predict
from hydrofleet_cli.recipe import recipe
from hydrofleet_cli.releasing import deploy, promote, rollback, setup
from hydrofleet_cli.review import review
from hydrofleet_cli.simulate import simulate
from hydrofleet_cli.training import run
from hydrofleet_cli.tune import tune
from hydrofleet_cli.ui import ui

_COMMANDS: dict[str, list[Callable[..., object]]] = {
    "Try hydrofleet": [demo],
    "Get and check data": [simulate, fetch, label, ingest, review],
    "Train": [run, tune, study, recipe, ui],
    "Use a model": [predict, serve, export, keys],
    "Choose the champion, the model version in use": [promote, rollback],
    "Work with a Kubernetes cluster": [setup, compile, submit, schedule, deploy],
}
_BOAT_COMMANDS = predict, serve, keys, recipe

app = typer.Typer(
    help="Teach a fleet of unmanned surface vehicles (USVs) to recognise ships by their sound. "
    "Runs and models are kept in ./.hydrofleet, or in the folder that HYDROFLEET_HOME names.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for heading, commands in _COMMANDS.items():
    for command in commands:
        checked = command if command in _BOAT_COMMANDS else requiring_full_install(command)
        app.command(rich_help_panel=heading)(checked)


def _show_version(requested: bool) -> None:
    if requested:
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
        if not (message := explanation(explain_missing_library(error))):
            raise
        say(f"Error: {message}")
        sys.exit(2)
