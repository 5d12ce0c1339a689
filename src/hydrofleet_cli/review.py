"""The command that chooses what to label next."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hydrofleet_cli.options import Data, Json, Overrides, RecipeName, RegisteredModel
from hydrofleet_cli.output import show, show_json, show_remarks, show_table

_COUNT_HELP = "How many segments to choose. Each lasts up to a minute."
_LIKE_HELP = "Instead find the segments that are most like this recording."
_OUT_HELP = "The folder for the rounds of review. Default: review/ in DATA."


def review(
    data: Data,
    model: RegisteredModel = "champion",
    count: Annotated[int, Option(min=1, max=1_000, help=_COUNT_HELP)] = 20,
    like: Annotated[str | None, Option(metavar="FILE", help=_LIKE_HELP)] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    recipe: RecipeName = "default",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Choose the audio that is most worth labelling, and write it with tables to fill in."""
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.store import open_store

    settings = load_recipe(recipe, overrides or ())
    store = open_store()
    bundle = find_bundle(store, model)
    from hydrofleet.review.rounds import write_round  # This import is slow, so it comes last.

    query = locate(like) if like else None
    outcome = write_round(locate(data), store, settings, bundle, count=count, like=query, out=out)
    if as_json:
        show_json(outcome)
        return
    segments = [row | {"audio": row["audio"] or "-"} for row in outcome["stretches"]]
    columns = [name for name in segments[0] if like or name != "status"]
    show_table(columns, ([row[name] for name in columns] for row in segments))
    show_remarks("Skipped", outcome["skipped"])
    if outcome["folder"]:
        setting = f" --set data.review={outcome['setting']}" if outcome["setting"] else ""
        show(f"Open the audio in {outcome['folder']} in Raven or Audacity, and fill in its tables.")
        show(f"Then: hydrofleet run {data}{setting}")
