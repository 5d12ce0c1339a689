"""Processing a stream of items on all the cores, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Like `map`, but on threads that run a few items ahead of the caller."""
    items = iter(items)
    yield from map(function, islice(items, 1))  # A lone item should start no thread.
    with ThreadPoolExecutor(workers := usable_cores()) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def usable_cores() -> int:
    """A pod is shown all of its node's cores, so OMP_NUM_THREADS limits it to its share."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    available, limit = cores or 1, os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(available, int(limit))) if limit.isdecimal() else available
