"""Start times in the file names that recorders write."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_DATE = r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
_ZONE = r"(?P<zone>[+-](?:0\d|1[0-4])(?:[:_]?(?:00|30|45)(?!\d)|$))?"
_PATTERNS = tuple(
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        # AMAR, icListen, AudioMoth and ISO 8601.
        rf"{_DATE}[T_ .-]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)"
        rf"(?P<fraction>\d{{3}}|\d{{6}}|\.\d+)?(?!\d){_ZONE}",
        # SoundTrap's serial.yymmddHHMMSS, and yymmdd_HHMMSS.
        r"(?<!\d)(\d\d)(\d\d)(\d\d)[_T-]?(\d\d)(\d\d)(\d\d)(?!\d)",
        rf"{_DATE}[T_ .-]?(\d\d)[-_:.]?(\d\d)()(?!\d){_ZONE}",
    )
)


@dataclass(frozen=True)
class Stamp:
    """When a file starts, in seconds since 1970 UTC, and the text before the time in its name.

    It is not `certain` where four digits after a date may be a counter. That is enough to keep
    files together, and not enough to label them.
    """

    recorder: str
    time: float
    certain: bool


def is_date(folder: str) -> bool:
    """Whether it is a recorder's folder for one day."""
    return bool(re.fullmatch(r"(19|20)\d\d[-_.]?\d\d([-_.]?\d\d([-_.T ]?\d+Z?)?)?", folder))


def read_stamp(stem: str) -> Stamp | None:
    for pattern in _PATTERNS:
        at = 0
        while match := pattern.search(stem, at):
            if (time := _time(match)) is not None:
                certain = bool(match[6]) or not re.search(r"[^Tt]\d{4}$", match.group())
                return Stamp(stem[: match.start()].strip("._- "), time, certain)
            at = match.start() + 1
    return None


def _time(match: re.Match[str]) -> float | None:
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    try:
        time = datetime(year + 2000 * (year < 100), month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    fraction, zone = (match.groupdict().get(name) or "" for name in ("fraction", "zone"))
    time += timedelta(seconds=float(f"0.{fraction.lstrip('.')}0"))
    # After 20240501_120000, "-0100" is more likely a counter than a zone, and "-01" always is.
    if zone.startswith("+") or (len(zone) > 3 and "T" in match.group().upper()):
        offset = timedelta(hours=int(zone[1:3]), minutes=int(zone[3:][-2:] or 0))
        time -= offset if zone[0] == "+" else -offset
    return time.timestamp()
