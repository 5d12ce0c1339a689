"""The command that writes simulated data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hydrofleet_cli.options import Json
from hydrofleet_cli.output import show, show_json

_HOURS_HELP = "Instead write this many hours of continuous audio, on which to try `predict`."


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder to write into.")],
    usvs: Annotated[int, Option(min=1, max=256, help="How many USVs record each ship.")] = 3,
    seed: Annotated[int, Option(min=0, help="The random seed.")] = 0,
    vessels: Annotated[int, Option(min=1, max=100_000, help="How many vessels of each type.")] = 60,
    seconds: Annotated[int, Option(min=1, max=600, help="The length of each recording.")] = 10,
    labelled: Annotated[float, Option(min=0, max=1, help="The share of vessels to label.")] = 0.4,
    hours: Annotated[int | None, Option(min=1, max=8_760, help=_HOURS_HELP)] = None,
    as_json: Json = False,
) -> None:
    """Write simulated recordings with their manifest, AIS log, USV tracks and sonar images."""
    from hydrofleet.simulation.continuous import ContinuousRecording, simulate_continuous
    from hydrofleet.simulation.survey import Survey, simulate

    survey = Survey(seed, usvs, vessels, seconds, labelled)
    if hours:
        passages = simulate_continuous(folder, ContinuousRecording(survey, hours))
        paths = {"passages": str(passages)}
        message = f"Simulated recordings: {folder / 'audio'}. The ships that passed: {passages}"
    else:
        manifest, sonar = simulate(folder, survey), folder / "sonar"
        paths = {"manifest": str(manifest), "sonar": str(sonar)}
        message = f"Simulated recordings: {manifest}. Simulated sonar images: {sonar}"
    show_json({**paths, "simulated": True}) if as_json else show(message)
