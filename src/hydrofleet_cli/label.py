"""The command that labels recordings from AIS."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json, Zone
from hydrofleet_cli.output import show, show_json, show_remarks, show_table

_AUDIO_HELP = "A folder of recordings that have their start times in their names."
_AIS_HELP = "An NMEA log or an AIS export, which may be compressed. May be repeated."
_TRACK_HELP = "A file of the USVs' positions over time. May be repeated."
_OUT_HELP = "The manifest to write. Default: manifest.csv in AUDIO."
_RANGE_HELP = "A lone vessel within this distance gives the audio its label."
_NEAR_HELP = "A vessel is lone if no other is within this distance. Default: twice --range-km."
_CLEAR_HELP = "Audio with no vessel within this distance is labelled as background."
_OWN_HELP = "The MMSI of one of your USVs, which is then ignored. May be repeated."
_DATES_HELP = "How to read a date such as 01/05/2024."


def label(
    audio: Annotated[str, Argument(metavar="AUDIO", help=_AUDIO_HELP)],
    ais: Annotated[list[str], Option(metavar="LOG", help=_AIS_HELP)],
    track: Annotated[list[str], Option(metavar="POSITIONS", help=_TRACK_HELP)],
    out: Annotated[Path | None, Option(help=_OUT_HELP)] = None,
    range_km: Annotated[float, Option(min=0, help=_RANGE_HELP)] = 2,
    near_km: Annotated[float | None, Option(min=0, help=_NEAR_HELP)] = None,
    clear_km: Annotated[float, Option(min=0, help=_CLEAR_HELP)] = 10,
    mmsis: Annotated[list[str] | None, Option("--own", metavar="MMSI", help=_OWN_HELP)] = None,
    dates: Annotated[Literal["day-first", "month-first"] | None, Option(help=_DATES_HELP)] = None,
    zone: Zone = None,
    as_json: Json = False,
) -> None:
    """Write a manifest that labels recordings by the ships that AIS shows near each USV."""
    from hydrofleet.ais.labelling import require_free, write_labels
    from hydrofleet.ais.sightings import Distances, Lookout
    from hydrofleet.ais.traffic import read_traffic
    from hydrofleet.ais.vicinity import Vicinity
    from hydrofleet.storage.locations import locate
    from hydrofleet.tables.tracks import read_tracks

    near = 2 * range_km if near_km is None else near_km
    if not 0 < range_km <= near <= max(clear_km, near) < 1_000:
        raise UserError("Give distances under 1,000 km, with --near-km at least --range-km.")
    recordings = locate(audio)
    if not recordings.is_dir():
        raise UserError(f"{audio} is not a folder. Give the folder that holds the recordings.")
    manifest = out or (recordings if isinstance(recordings, Path) else Path()) / "manifest.csv"
    require_free(manifest)
    tracks = read_tracks([*map(locate, track)], dates)
    distances = Distances(range_km, near, max(near, clear_km))
    vicinity = Vicinity(tracks.values(), distances.clear)
    traffic = read_traffic([*map(locate, ais)], own=mmsis or (), order=dates, vicinity=vicinity)
    summary = write_labels(recordings, Lookout(traffic, distances), tracks, manifest, zone or ())
    (show_json if as_json else _show_summary)(summary)


def _show_summary(summary: dict[str, Any]) -> None:
    rows = [*summary["labelled_seconds"].items()]
    for reason, seconds in summary["unlabelled_seconds"].items():
        rows.append((f"unlabelled: {reason}", seconds))
    show_table(("", "minutes"), ((name, f"{seconds / 60:,.1f}") for name, seconds in rows))
    if summary["damaged_ais_lines"]:
        show(f"{summary['damaged_ais_lines']:,} AIS reports were damaged or had no time.")
    show_remarks("Skipped", summary["skipped"])
    show(f"Wrote {summary['manifest']}, with labels from AIS for {summary['vessels']:,} vessels.")
