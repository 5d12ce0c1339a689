"""Saying how long work is going, and how many cores it may use."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

log = logging.getLogger("hydrofleet")
Item = TypeVar("Item")
_EVERY_SECONDS = 5


def counted(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """`items`, with a line in the log every few seconds."""
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > _EVERY_SECONDS:
            last = time.monotonic()
            log.info("%s of %s %s", f"{done:,}", f"{total:,}", what)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
