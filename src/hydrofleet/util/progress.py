"""The library's logger, and progress lines for slow loops."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("hydrofleet")
EVERY_SECONDS = 5
_THROTTLED_SECONDS = 30


def with_progress[Item](items: Iterable[Item], total: int, unit: str) -> Iterator[Item]:
    """Yield `items`, and log how many are done every few seconds."""
    last_logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_logged > EVERY_SECONDS:
            last_logged = time.monotonic()
            log.info("%s of %s %s", f"{done:,}", f"{total:,}", unit)


@contextmanager
def throttled_log() -> Iterator[None]:
    """Drop all but an occasional log line, for when many runs would flood the log."""
    last_logged = time.monotonic()

    def is_due(record: logging.LogRecord) -> bool:
        nonlocal last_logged
        due = time.monotonic() - last_logged > _THROTTLED_SECONDS
        if due:
            last_logged = time.monotonic()
        return due

    log.addFilter(is_due)
    try:
        yield
    finally:
        log.removeFilter(is_due)
