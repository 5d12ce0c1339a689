"""Saying how long work is going, and how many cores it may use."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("hydrofleet")
EVERY_SECONDS = 5
_HUSHED_SECONDS = 30


def with_progress[Item](items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """`items`, with a line in the log every few seconds."""
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > EVERY_SECONDS:
            last = time.monotonic()
            log.info("%s of %s %s", f"{done:,}", f"{total:,}", what)


@contextmanager
def throttled_log() -> Iterator[None]:
    """Let a line of progress through only now and then, where many runs would drown each other."""
    last = time.monotonic()

    def is_due(record: logging.LogRecord) -> bool:
        nonlocal last
        due = time.monotonic() - last > _HUSHED_SECONDS
        last = time.monotonic() if due else last
        return due

    log.addFilter(is_due)
    try:
        yield
    finally:
        log.removeFilter(is_due)
