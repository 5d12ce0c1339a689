"""The command that chooses what to label next."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hydrofleet_cli.options import Data, Json, Overrides, RecipeName
from hydrofleet_cli.output import show, show_json, show_table


def review(
    data: Data,
    model: Annotated[str, Option(help="champion, latest or a version.")] = "champion",
    count: Annotated[int, Option(min=1, max=1_000, help="Stretches of up to a minute.")] = 20,
    like: Annotated[
        str | None, Option(metavar="FILE", help="Find those most like this recording.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the rounds. Default: review/ in DATA.")
    ] = None,
    recipe: RecipeName = "default",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Pick the unlabelled stretches that would teach most, as audio with tables to fill in."""
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.registry.lookup import find_bundle
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.store import open_store

    settings, store = load_recipe(recipe, overrides or ()), open_store()
    folder = find_bundle(store, model)
    from hydrofleet.review.rounds import write_round

    outcome = write_round(
        locate(data),
        store,
        settings,
        folder,
        count=count,
        like=locate(like) if like else None,
        out=out,
    )
    if as_json:
        show_json(outcome)
        return
    rows = [
        {name: own for name, own in row.items() if like or name != "status"}
        | {"audio": row["audio"] or "-"}
        for row in outcome["stretches"]
    ]
    show_table(list(rows[0]), (list(row.values()) for row in rows))
    for item in outcome["skipped"]:
        show(f"Skipped {item['path']}: {item['reason']}")
    if outcome["folder"]:
        setting = f" --set data.review={outcome['setting']}" if outcome["setting"] else ""
        show(f"Open the audio in {outcome['folder']} in Raven or Audacity, and fill in its tables.")
        show(f"Then: hydrofleet run {data}{setting}")
