"""Start times in the file names that recorders write."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_PATTERNS = tuple(
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        # AMAR, icListen, AudioMoth and ISO 8601, with or without seconds, a fraction and a zone.
        r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[T_ .-]?(\d\d)[-_:.]?(\d\d)"
        r"(?:[-_:.]?(\d\d)(?P<fraction>\d{3}|\.\d+)?)?(?!\d)"
        r"(?P<zone>[+-](?:0\d|1[0-4])[:_]?(?:00|30|45)$)?",
        # SoundTrap's serial.yymmddHHMMSS, and yymmdd_HHMMSS.
        r"(?<=[._-])(\d\d)(\d\d)(\d\d)[_T-]?(\d\d)(\d\d)(\d\d)(?!\d)",
    )
)


@dataclass(frozen=True)
class Stamp:
    """When a file starts, in seconds since 1970 UTC, and the text before the time in its name."""

    recorder: str
    time: float


def read_stamp(stem: str) -> Stamp | None:
    # The short form first where it has SoundTrap's dot, as 2005011230xx also reads as a long one.
    patterns = _PATTERNS[::-1] if re.search(r"[._]\d{12}(?!\d)", stem) else _PATTERNS
    for pattern in patterns:
        for match in pattern.finditer(stem):
            year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
            year += 2000 if year < 100 else 0
            try:
                time = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
            except ValueError:
                continue
            fraction, zone = (match.groupdict().get(name) or "" for name in ("fraction", "zone"))
            time += timedelta(seconds=float(f"0.{fraction.lstrip('.')}0"))
            # After 20240501_120000, "-0100" is more likely a counter than a zone.
            if zone.startswith("+") or (zone and "T" in match.group().upper()):
                offset = timedelta(hours=int(zone[1:3]), minutes=int(zone[-2:]))
                time -= offset if zone[0] == "+" else -offset
            return Stamp(stem[: match.start()].strip("._- "), time.timestamp())
    return None
