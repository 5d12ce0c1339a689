"""The command that checks a data set and summarises it."""

from typing import Any

from hydrofleet_cli.options import Data, Json, Overrides, RecipeName
from hydrofleet_cli.output import show, show_json, show_remarks, show_table

_COUNT_MEANINGS = {
    "timed": "Recordings with a start time in their name",
    "unnamed_ships": "Labelled recordings that name no vessel",
    "shared_moments": "Multi-view samples (audio that several USVs recorded), found from tracks",
    "left_out_clips": "Clips left out because their content is in another split",
    "shared_groups": "Groups in more than one split, a leak that prevents promotion",
}


def ingest(
    data: Data, recipe: RecipeName = "default", overrides: Overrides = None, as_json: Json = False
) -> None:
    """Check a data set, and show what it contains and how it would be split.

    The clips are kept in the store, where `run` reuses them.
    """
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.data.summary import inspect_data
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.store import open_store

    summary = inspect_data(locate(data), open_store(), load_recipe(recipe, overrides or ()))
    (show_json if as_json else _show_summary)(summary)


def _show_summary(summary: dict[str, Any]) -> None:
    amount = f"{summary['clips']:,} images"
    if not summary["images"]:
        kind = "simulated recordings" if summary["simulated"] else "recordings"
        amount = f"{summary['recordings']:,} {kind}, {summary['clips']:,} clips"
        amount += f", {summary['hours']:.2f} hours"
    show(
        f"{amount}, {summary['vessels']:,} named vessels. "
        f"Layout: {summary['layout']}. Split: {summary['split_by']}."
    )
    for key, meaning in _COUNT_MEANINGS.items():
        if summary[key]:
            show(f"{meaning}: {summary[key]:,}")
    show_table(
        ("class", "split", "clips", "hours", "groups", "vessels"),
        (
            (label, split, cell["clips"], f"{cell['hours']:.2f}", cell["groups"], cell["vessels"])
            for label in summary["sides"]["train"]
            for split, cells in summary["sides"].items()
            if (cell := cells[label])["clips"]
        ),
    )
    for cue in summary["cues"]:
        show(cue["message"])
    show_remarks("Skipped", summary["skipped"])
    show_remarks("Warning:", summary["flagged"])
    if summary["problem"]:
        show(f"Not ready to train on. {summary['problem']}")
