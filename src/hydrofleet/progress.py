"""Saying how long work is going, and how many cores it may use."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("hydrofleet")
EVERY_SECONDS = 5
_HUSHED_SECONDS = 30


def counted[Item](items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """`items`, with a line in the log every few seconds."""
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > EVERY_SECONDS:
            last = time.monotonic()
            log.info("%s of %s %s", f"{done:,}", f"{total:,}", what)


@contextmanager
def hushed() -> Iterator[None]:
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


def plain(text: str) -> str:
    """Names come from users' files, and must not reach a terminal or a chart as control codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def cores() -> int:
    """A pod sees all of its node's, and OMP_NUM_THREADS gives its share."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(seen, int(asked))) if asked.isdecimal() else seen
