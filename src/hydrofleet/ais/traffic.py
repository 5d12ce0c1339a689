"""Reading AIS logs, raw or exported, into the tracks and classes of vessels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hydrofleet.ais.formats.detection import read_log
from hydrofleet.ais.logs import NotAis, logs_in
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
    classes: dict[str, str]  # by MMSI, for the vessels that reported exactly one class
    reports: Track  # of every sender but the fleet, to show when the receiver was on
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
    if invalid := [text for text in own if parse_mmsi(text) < 0]:
        raise UserError(f"{invalid[0]!r} is not an MMSI. Give --own once for each USV.")
    fleet = set(map(parse_mmsi, own))
    classes: defaultdict[str, set[str]] = defaultdict(set)
    batches, count, damaged = [], 0, 0
    for path in with_progress(logs, len(logs), "AIS logs read"):
        for reports, skipped in _read_file(path, order):
            damaged += skipped
            from_receiver = reports["sender"] == StationKind.RECEIVER
            fleet.update(np.unique(reports["mmsi"][from_receiver]).tolist())
            typed = reports[reports["ship_class"] > 0]
            # Pairs packed into one integer are much faster to make unique.
            for pair in np.unique(typed["mmsi"] * len(CLASSES) + typed["ship_class"]).tolist():
                mmsi, index = divmod(pair, len(CLASSES))
                classes[str(mmsi)].add(CLASSES[index])
            positions = reports[~np.isnan(reports["lat"])]
            batches.append(vicinity.select(positions) if vicinity else positions)
            if (count := count + len(batches[-1])) > MAX_REPORTS:
                raise UserError(
                    f"The AIS logs have more than {MAX_REPORTS:,} reports near the tracks, the "
                    "limit. Label fewer days at a time."
                )
    reports = np.concatenate(batches)
    batches.clear()
    sender = np.maximum(reports["sender"], station_kinds_by_mmsi(reports["mmsi"]))
    # A log of nothing but the fleet's own positions may come from a faulty receiver.
    others = ~np.isin(reports["mmsi"], list(fleet))
    is_vessel = others & (sender == StationKind.VESSEL)
    vessels = _tracks(reports[is_vessel])
    stations_and_fleet = _tracks(reports[~is_vessel & (sender != StationKind.REMOTE)])
    return Traffic(
        vessels=vessels,
        classes={mmsi: min(names) for mmsi, names in classes.items() if len(names) == 1},
        reports=Track.of(*(reports[field][others] for field in ("time", "lat", "lon"))),
        transmitters=[*vessels.values(), *stations_and_fleet.values()],
        damaged=damaged,
    )


def _read_file(path: Location, order: DateOrder | None) -> Iterator[ReportBatch]:
    has_positions, not_ais = False, []
    for member in logs_in(path):
        try:
            for batch in read_log(member, order):
                has_positions = has_positions or not np.isnan(batch.reports["lat"]).all()
                yield batch
        except NotAis as reason:
            not_ais.append(f"{member.name} is not an AIS log: {reason}.")
    if not has_positions:
        cause = not_ais[0] if not_ais else f"{path} holds no AIS positions."
        raise UserError(f"{cause} Give raw NMEA with times, or an export.")
    for remark in not_ais:
        log.info("%s", remark)


def _tracks(reports: NDArray[np.void]) -> dict[str, Track]:
    return tracks_by(reports["mmsi"], reports["time"], reports["lat"], reports["lon"])
