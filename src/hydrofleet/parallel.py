"""Sharing a stream of work among the cores, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from hydrofleet.progress import cores


def in_order[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on threads, a few items ahead. The first starts no thread, as it is often the last."""
    items = iter(items)
    yield from map(work, islice(items, 1))
    with ThreadPoolExecutor(workers := cores()) as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 4 * workers:
                yield ahead.popleft().result()
        yield from (own.result() for own in ahead)
