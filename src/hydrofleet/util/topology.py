"""Communication graphs. In a matrix of links, [i, j] is true if USV i receives from USV j."""

from collections.abc import Callable, Iterable
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

Links = NDArray[np.bool_]
Edge = tuple[int, int]  # (source, target)

# Each function says whether USV `target` receives from USV `source`, in a fleet of `size`.
GRAPHS: dict[str, Callable[[int, int, int], bool]] = {
    "ring": lambda source, target, size: target == (source + 1) % size,
    "line": lambda source, target, size: abs(target - source) == 1,
    "star": lambda source, target, size: 0 in (source, target),
    "complete": lambda source, target, size: True,
}


def edges_of(graph: str, size: int) -> list[Edge]:
    pairs = permutations(range(size), 2)
    return [(source, target) for source, target in pairs if GRAPHS[graph](source, target, size)]


def links_of(edges: Iterable[Edge], size: int) -> Links:
    links = np.zeros((size, size), bool)
    for source, target in edges:
        links[target, source] = True
    return links


def hops(links: Links) -> NDArray[np.float64]:
    """At [i, j], the length of the shortest path from USV j to USV i, or infinity if none."""
    distances = np.where(links, 1, np.inf)
    np.fill_diagonal(distances, 0)
    for via in range(len(links)):
        distances = np.minimum(distances, distances[:, via, None] + distances[via])
    return distances


def cut_off(links: Links) -> tuple[int, list[int]]:
    """The USV whose messages reach the most others, and the USVs that they do not reach.

    Consensus needs a USV that reaches all: a directed spanning tree (DMTC, section 3.3).
    """
    reached = np.isfinite(hops(links))
    root = int(reached.sum(0).argmax())
    return root, np.flatnonzero(~reached[:, root]).tolist()


def among(links: Links, present: NDArray[np.bool_]) -> Links:
    """The links among the `present` USVs, given that the other USVs relay messages."""
    links = links.copy()
    for absent in np.flatnonzero(~present):
        links |= links[:, absent, None] & links[absent]
    np.fill_diagonal(links, False)
    return links[np.ix_(present, present)]
