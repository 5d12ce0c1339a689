"""Who receives from whom. In a matrix of links, [i, j] is true where USV i receives from USV j."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

Links = NDArray[np.bool_]
Edge = tuple[int, int]  # from, to

# Whether USV `to` receives from USV `source`, in a fleet of `size`.
GRAPHS: dict[str, Callable[[int, int, int], bool]] = {
    "ring": lambda to, source, size: to == (source + 1) % size,
    "line": lambda to, source, size: abs(to - source) == 1,
    "star": lambda to, source, size: 0 in (to, source),
    "complete": lambda to, source, size: True,
}


def edges_of(graph: str, size: int) -> list[Edge]:
    pairs = ((source, to) for source in range(size) for to in range(size) if source != to)
    return [(source, to) for source, to in pairs if GRAPHS[graph](to, source, size)]


def links_of(edges: Iterable[Edge], size: int) -> Links:
    links = np.zeros((size, size), bool)
    for source, to in edges:
        links[to, source] = True
    return links


def hops(links: Links) -> NDArray[np.float64]:
    """[i, j]: the fewest links from USV j to USV i, infinite where there is no way."""
    count = np.where(links, 1, np.inf)
    np.fill_diagonal(count, 0)
    for between in range(len(links)):
        count = np.minimum(count, count[:, between, None] + count[between])
    return count


def cut_off(links: Links) -> tuple[int, list[int]]:
    """The USV that reaches the most others, and those that it does not reach.

    Consensus needs one that reaches all: a directed spanning tree (DMTC, section 3.3).
    """
    reached = np.isfinite(hops(links))
    root = int(reached.sum(0).argmax())
    return root, np.flatnonzero(~reached[:, root]).tolist()


def among(links: Links, present: NDArray[np.bool_]) -> Links:
    """The links between the `present` USVs, where the others only pass messages on."""
    links = links.copy()
    for absent in np.flatnonzero(~present):
        links |= links[:, absent, None] & links[absent]
    np.fill_diagonal(links, False)
    return links[np.ix_(present, present)]
