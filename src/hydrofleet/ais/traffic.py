"""AIS logs, raw or exported, as the traffic that they show."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hydrofleet.ais.files import NotAis, logs_in
from hydrofleet.ais.logs import read_log
from hydrofleet.ais.reports import ReportBatch, StationKind, parse_mmsi, station_kinds_by_mmsi
from hydrofleet.ais.ship_types import CLASSES
from hydrofleet.ais.vicinity import Vicinity
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.tables.tracks import Track, tracks_by
from hydrofleet.timestamps.parsing import DateOrder
from hydrofleet.util.progress import log, with_progress

MAX_REPORTS = 20_000_000


@dataclass(frozen=True)
class Traffic:
    vessels: dict[str, Track]  # by MMSI, without the fleet
    classes: dict[str, str]  # of the vessels that gave one type, and only one
    reports: Track  # of every sender but the fleet, which show when the receiver was listening
    transmitters: list[Track]  # the places that the receiver is known to reach
    damaged: int  # lines and rows that were skipped


def read_traffic(
    logs: Sequence[Location],
    *,
    own: Collection[str],
    order: DateOrder | None,
    vicinity: Vicinity | None = None,
) -> Traffic:
    """`own` holds the MMSIs of the fleet itself. Positions outside `vicinity` are dropped."""
    if wrong := [text for text in own if parse_mmsi(text) < 0]:
        raise UserError(f"{wrong[0]!r} is not an MMSI. Give --own once for each USV.")
    fleet = set(map(parse_mmsi, own))
    classes: defaultdict[str, set[str]] = defaultdict(set)
    kept, count, damaged = [], 0, 0
    for path in with_progress(logs, len(logs), "AIS logs read"):
        for reports, skipped in _batches(path, order):
            damaged += skipped
            fleet.update(
                np.unique(reports["mmsi"][reports["sender"] == StationKind.RECEIVER]).tolist()
            )
            typed = reports[reports["ship_class"] > 0]
            for pair in np.unique(typed["mmsi"] * len(CLASSES) + typed["ship_class"]).tolist():
                mmsi, index = divmod(pair, len(CLASSES))
                classes[str(mmsi)].add(CLASSES[index])
            placed = reports[~np.isnan(reports["lat"])]
            kept.append(vicinity.select(placed) if vicinity else placed)
            if (count := count + len(kept[-1])) > MAX_REPORTS:
                raise UserError(
                    f"The AIS logs have more than {MAX_REPORTS:,} reports near the tracks, the "
                    "limit. Label fewer days at a time."
                )
    reports = np.concatenate(kept)
    kept.clear()
    sender = np.maximum(reports["sender"], station_kinds_by_mmsi(reports["mmsi"]))
    # A log of nothing but the fleet's own positions may come from a receiver that hears nothing.
    others = ~np.isin(reports["mmsi"], list(fleet))
    is_vessel = others & (sender == StationKind.VESSEL)
    vessels = _tracks(reports[is_vessel])
    stations_and_fleet = _tracks(reports[~is_vessel & (sender != StationKind.REMOTE)])
    return Traffic(
        vessels=vessels,
        classes={mmsi: min(found) for mmsi, found in classes.items() if len(found) == 1},
        reports=Track.of(*(reports[field][others] for field in ("time", "lat", "lon"))),
        transmitters=[*vessels.values(), *stations_and_fleet.values()],
        damaged=damaged,
    )


def _batches(path: Location, order: DateOrder | None) -> Iterator[ReportBatch]:
    has_positions, passed_over = False, []
    for member in logs_in(path):
        try:
            for batch in read_log(member, order):
                has_positions = has_positions or not np.isnan(batch.reports["lat"]).all()
                yield batch
        except NotAis as reason:
            passed_over.append(f"{member.name} is not an AIS log: {reason}.")
    if not has_positions:
        cause = passed_over[0] if passed_over else f"{path} holds no AIS positions."
        raise UserError(f"{cause} Give raw NMEA with times, or an export.")
    for remark in passed_over:
        log.info("%s", remark)


def _tracks(reports: NDArray[np.void]) -> dict[str, Track]:
    return tracks_by(reports["mmsi"], reports["time"], reports["lat"], reports["lon"])
