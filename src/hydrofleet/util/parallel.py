"""Sharing a stream of work among the cores, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice


def ordered_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on threads, a few items ahead. The first starts no thread, as it is often the last."""
    items = iter(items)
    yield from map(work, islice(items, 1))
    with ThreadPoolExecutor(workers := usable_cores()) as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 4 * workers:
                yield ahead.popleft().result()
        yield from (own.result() for own in ahead)


def usable_cores() -> int:
    """A pod sees all of its node's, and OMP_NUM_THREADS gives its share."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(seen, int(asked))) if asked.isdecimal() else seen
