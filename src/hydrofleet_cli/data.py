"""Commands that make and check data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hydrofleet_cli.options import Data, Json, Overrides, RecipeName
from hydrofleet_cli.output import show, show_json, show_table

_COUNTS = {
    "timed": "Recordings with a start time in their name",
    "unnamed_ships": "Labelled recordings that name no vessel",
    "shared_moments": "Moments that several USVs heard, by their tracks",
    "left_out_clips": "Clips left out, as what they hold is on another side",
    "shared_groups": "Groups on several sides, so that the split leaks and cannot promote",
}


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    usvs: Annotated[int, Option(min=1, max=256, help="USVs that hear every passage.")] = 3,
    seed: Annotated[int, Option(min=0)] = 0,
    vessels: Annotated[int, Option(min=1, max=100_000, help="Vessels of each type.")] = 60,
    seconds: Annotated[int, Option(min=1, max=600, help="The length of a recording.")] = 10,
    labelled: Annotated[
        float, Option(min=0, max=1, help="The share of vessels with a label.")
    ] = 0.4,
    hours: Annotated[
        int | None, Option(min=1, max=8_760, help="Unbroken audio of other ships, for predict.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write simulated recordings, their manifest, AIS, tracks and sonar images."""
    from hydrofleet.simulation import survey

    asked = survey.Survey(seed, usvs, vessels, seconds, labelled)
    if hours:
        from hydrofleet.simulation.continuous import ContinuousRecording, simulate_continuous

        truth = simulate_continuous(folder, ContinuousRecording(asked, hours))
        if as_json:
            show_json({"passages": str(truth), "simulated": True})
        else:
            show(f"Simulated recordings: {folder / 'audio'}. The ships that passed: {truth}")
        return
    manifest = survey.simulate(folder, asked)
    if as_json:
        show_json({"manifest": str(manifest), "sonar": str(folder / "sonar"), "simulated": True})
    else:
        show(f"Simulated recordings: {manifest}. Simulated sonar images: {folder / 'sonar'}")


def ingest(
    data: Data, recipe: RecipeName = "default", overrides: Overrides = None, as_json: Json = False
) -> None:
    """Check a data set and say what is in it. Its clips are kept for `run`."""
    from hydrofleet.config.recipe import load_recipe
    from hydrofleet.data.summary import inspect_data
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.store import open_store

    summary = inspect_data(locate(data), open_store(), load_recipe(recipe, overrides or ()))
    (show_json if as_json else _show_summary)(summary)


def _show_summary(summary: dict[str, Any]) -> None:
    amount = (
        f"{summary['clips']:,} images"
        if summary["images"]
        else f"{summary['recordings']:,} {'simulated ' * summary['simulated']}recordings, "
        f"{summary['clips']:,} clips, {summary['hours']:.2f} hours"
    )
    show(
        f"{amount}, {summary['vessels']:,} named vessels. "
        f"Layout: {summary['layout']}. Split: {summary['split_by']}."
    )
    for key, meaning in _COUNTS.items():
        if summary[key]:
            show(f"{meaning}: {summary[key]:,}")
    show_table(
        ("class", "side", "clips", "hours", "groups", "vessels"),
        (
            (label, side, cell["clips"], f"{cell['hours']:.2f}", cell["groups"], cell["vessels"])
            for label in summary["sides"]["train"]
            for side, cells in summary["sides"].items()
            if (cell := cells[label])["clips"]
        ),
    )
    for cue in summary["cues"]:
        show(cue["message"])
    for item in summary["skipped"]:
        show(f"Skipped {item['path']}: {item['reason']}")
    for item in summary["flagged"]:
        show(f"Warning: {item['path']}: {item['reason']}")
    if summary["problem"]:
        show(f"Not ready to train on. {summary['problem']}")
