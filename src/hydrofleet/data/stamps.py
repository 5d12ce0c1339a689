"""Start times in the file names that recorders write."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

# AMAR, icListen, AudioMoth and ISO 8601; then SoundTrap's serial.yymmddHHMMSS.
_PATTERNS = (
    re.compile(
        r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_]?(?P<month>\d\d)[-_]?(?P<day>\d\d)[T_ -]?"
        r"(?P<hour>\d\d)[-_:.]?(?P<minute>\d\d)[-_:.]?(?P<second>\d\d)(?!\d)"
        r"(?:(?:\.\d+)?(?P<sign>[+-])(?P<zone_hours>0\d|1[0-4]):?(?P<zone_minutes>00|30|45)$)?",
        re.IGNORECASE,
    ),
    re.compile(
        r"(?<=[._])(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
        r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)"
    ),
)


@dataclass(frozen=True)
class Stamp:
    """When a file starts, in seconds since 1970 UTC, and the text before the time in its name."""

    recorder: str
    time: float


def read_stamp(stem: str) -> Stamp | None:
    for pattern in _PATTERNS:
        for match in pattern.finditer(stem):
            parts = match.groupdict()
            year, month, day, hour, minute, second = map(int, match.groups()[:6])
            year += 2000 if year < 100 else 0
            try:
                time = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
            except ValueError:
                continue
            # After 20240501_120000 a "-0100" is more likely a counter than a zone.
            if parts.get("sign") and "T" in match.group().upper():
                zone = timedelta(hours=int(parts["zone_hours"]), minutes=int(parts["zone_minutes"]))
                time -= zone if parts["sign"] == "+" else -zone
            return Stamp(stem[: match.start()].strip("._- "), time.timestamp())
    return None
