"""What the fleet logs during a passage: raw AIS, and each USV's positions."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from pyais import encode_dict
from pyais.messages import TagBlock

from hydrofleet.simulation.passages import KNOT_MS, SimulatedRecording
from hydrofleet.simulation.vessels import Vessel
from hydrofleet.tables.tracks import EARTH_KM, TRACKS

_ORIGIN = 49.0, -123.4
_SHORE_STATION = 3_160_001
_FIRST_USV_MMSI = 316_999_000
_AIS_TYPES = {"Cargo": 70, "Passenger": 60, "Tanker": 80, "Tug": 52}
_REPORT_SECONDS = 10
_MARGIN_SECONDS = 20


@dataclass(frozen=True)
class Logs:
    ais: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, vessel: Vessel | None, recordings: list[SimulatedRecording], start: float, seconds: int
    ) -> Self:
        """The logs of one passage, from a little before its recordings to a little after."""
        logs, speed = cls(), recordings[0].vessel_ms
        first, last = -_MARGIN_SECONDS, seconds + _MARGIN_SECONDS
        if vessel:
            logs._send(start + first, type=5, mmsi=vessel.name, ship_type=_AIS_TYPES[vessel.type])
        for offset in range(first, last + _REPORT_SECONDS, _REPORT_SECONDS):
            time = start + offset
            logs._send(time, type=4, mmsi=_SHORE_STATION, **_degrees(20_000j))
            if vessel:
                fix = _degrees(speed * (offset - seconds / 2))
                logs._send(time, type=1, mmsi=vessel.name, speed=speed / KNOT_MS, course=90, **fix)
            timestamp = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            for mmsi, recording in enumerate(recordings, _FIRST_USV_MMSI):
                lat, lon = _degrees(recording.position_m).values()
                logs._send(time, "VDO", type=18, mmsi=mmsi, lat=lat, lon=lon)
                logs.fixes.append(f"{recording.usv.name},{timestamp},{lat:.6f},{lon:.6f}")
        return logs

    def extend(self, later: Self) -> None:
        self.ais.extend(later.ais)
        self.fixes.extend(later.fixes)

    def save(self, folder: Path) -> None:
        (folder / "ais.nmea").write_text("\n".join([*self.ais, ""]))
        (folder / TRACKS).write_text("\n".join(["usv,time,lat,lon", *self.fixes, ""]))

    def _send(self, time: float, sentence: str = "VDM", /, **message: Any) -> None:
        fields: dict[str, Any] = {"receiver_timestamp": round(time)}
        tag = TagBlock.create_str(**fields)
        parts = encode_dict(message, talker_id="AI", sentence_type=sentence)
        self.ais.extend(f"\\{tag}\\{part}" for part in parts)


def _degrees(position_m: complex) -> dict[str, float]:
    lat, lon = _ORIGIN
    degree_m = math.radians(1_000 * EARTH_KM)
    east = position_m.real / (degree_m * math.cos(math.radians(lat)))
    return {"lat": lat + position_m.imag / degree_m, "lon": lon + east}
