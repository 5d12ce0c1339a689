"""The date and time of day in a file's name, as they are written there."""

import re
from datetime import datetime, timedelta

_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DATE = rf"{_YEAR}[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_DATES_IN_WORDS = (
    rf"{_YEAR}[-_. ]?{_MONTH_NAME}[-_. ]?(?P<day>\d\d)",
    rf"(?P<day>\d\d?)[-_. ]?{_MONTH_NAME}[-_. ]?{_YEAR}",
    rf"{_MONTH_NAME}[-_. ]?(?P<day>\d\d?),?[-_. ]{_YEAR}",
)
_YEAR_LAST = rf"(?P<day>\d\d?)(?P<between>[-_.])(?P<month>\d\d?)(?P=between){_YEAR}"
_TO_MINUTES = r"(?P<link>[T_ .$-]?|_T|__| at |, )(?P<hour>\d\d)[-_:.h]?(?P<minute>\d\d)"
_TO_SECONDS = rf"{_TO_MINUTES}[-_:.m]?(?P<second>\d\d)(?P<fraction>\d{{3}}|\d{{6}}|\.\d+)?(?!\d)"
_MERIDIEM = r"[\s_.-]?[AP]\.?M\.?(?![A-Z\d])"
_TWELVE_HOURS = (
    r"(?P<link>[T_ .-]?| at |, )(?P<hour>\d\d|(?<!\d)\d)[-_:.]?(?P<minute>\d\d)"
    rf"(?:[-_:.]?(?P<second>\d\d)(?P<fraction>\.\d+)?)?(?P<meridiem>{_MERIDIEM})"
)
_PATTERNS = tuple(
    re.compile(rf"(?<![0-9]){pattern}".replace(r"\d", "[0-9]"), re.IGNORECASE)
    for pattern in (
        _DATE + _TWELVE_HOURS,
        # AMAR, icListen, AudioMoth, Song Meter and ISO 8601.
        _DATE + _TO_SECONDS,
        # SoundTrap's serial.yymmddHHMMSS, and yymmdd_HHMMSS.
        r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)(?P<link>[_T-]?)"
        rf"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)(?P<meridiem>{_MERIDIEM})?",
        rf"{_DATE}{_TO_MINUTES}(?!\d)",
        *(
            date + time
            for date in (*_DATES_IN_WORDS, _YEAR_LAST)
            for time in (_TWELVE_HOURS, _TO_SECONDS)
        ),
    )
)


def find_time(stem: str, day_first: bool | None) -> tuple[re.Match[str], datetime] | None:
    """The first valid date and time in a file's name: its match, and its value without a zone."""
    for pattern in _PATTERNS:
        position = 0
        while match := pattern.search(stem, position):
            if time := _local_time(match, day_first):
                return match, time
            position = match.start() + 1
    return None


def _local_time(match: re.Match[str], day_first: bool | None) -> datetime | None:
    """None if the date is impossible, or if its day cannot be told from its month."""
    parts = match.groupdict("")
    if not parts["month"].isdigit():
        parts["month"] = str(_MONTHS.index(parts["month"].casefold()) + 1)
    year, month, day, hour, minute, second = (
        int(parts.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if "between" in parts and day != month:
        if (evident := is_day_first(match)) is None and day_first is None:
            return None
        if not (day_first if evident is None else evident):
            day, month = month, day
    if parts.get("meridiem") and hour <= 12:
        hour = hour % 12 + (12 if "p" in parts["meridiem"].lower() else 0)
    try:
        time = datetime(year + 2000 if year < 100 else year, month, day, hour, minute, second)
    except ValueError:
        return None
    return time + timedelta(seconds=float(f"0.{parts.get('fraction', '').lstrip('.')}0"))


def is_day_first(match: re.Match[str]) -> bool | None:
    """The order of a date that ends in its year, or None if unclear. Dots mean day-first."""
    if "between" not in match.re.groupindex:
        return None
    if int(match["month"]) > 12:
        return False
    return int(match["day"]) > 12 or match["between"] == "." or None
