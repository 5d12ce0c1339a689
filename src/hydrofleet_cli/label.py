"""The command that labels recordings from AIS."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json, Zone
from hydrofleet_cli.output import show, show_json, show_table


def label(
    audio: Annotated[
        str, Argument(metavar="AUDIO", help="Recordings with start times in their names.")
    ],
    ais: Annotated[
        list[str],
        Option(metavar="LOG", help="NMEA or an export, compressed or not. May be repeated."),
    ],
    track: Annotated[
        list[str], Option(metavar="POSITIONS", help="The USVs' fixes. May be repeated.")
    ],
    out: Annotated[Path | None, Option(help="Default: manifest.csv in AUDIO.")] = None,
    range_km: Annotated[float, Option(min=0, help="A lone vessel this close gives its label.")] = 2,
    near_km: Annotated[
        float | None, Option(min=0, help="No other may be this close. Default: twice the range.")
    ] = None,
    clear_km: Annotated[float, Option(min=0, help="With none this close, it is background.")] = 10,
    own: Annotated[
        list[str] | None, Option(metavar="MMSI", help="A USV's own. May be repeated.")
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="For dates like 01/05/2024.")
    ] = None,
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
    traffic = read_traffic([*map(locate, ais)], own=own or (), order=dates, vicinity=vicinity)
    lookout = Lookout(traffic, distances)
    (show_json if as_json else _show)(
        write_labels(recordings, lookout, tracks, manifest, zone or ())
    )


def _show(summary: dict[str, Any]) -> None:
    rows = [*summary["labelled_seconds"].items()]
    rows += [
        (f"unlabelled: {why}", seconds) for why, seconds in summary["unlabelled_seconds"].items()
    ]
    show_table(("", "minutes"), ((name, f"{seconds / 60:,.1f}") for name, seconds in rows))
    if summary["damaged_ais_lines"]:
        show(f"{summary['damaged_ais_lines']:,} AIS reports were damaged or had no time.")
    for item in summary["skipped"]:
        show(f"Skipped {item['path']}: {item['reason']}")
    show(f"Wrote {summary['manifest']}, with labels from AIS for {summary['vessels']:,} vessels.")
