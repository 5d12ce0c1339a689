"""The command that prints a recipe."""

from typing import Annotated

from typer import Argument

from hydrofleet_cli.options import RECIPE_HELP, Json, Overrides
from hydrofleet_cli.output import show_json


def recipe(
    name: Annotated[str, Argument(help=RECIPE_HELP)] = "default",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Print every setting of a recipe, as YAML that --recipe accepts."""
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.config.yaml_files import dump_yaml

    values = load_recipe(name, overrides or ()).model_dump(mode="json")
    show_json(values) if as_json else print(dump_yaml(values), end="")
