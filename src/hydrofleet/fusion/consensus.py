"""Consensus over a directed graph (DMTC, equation 4, with its sign corrected)."""

from collections.abc import Callable

import torch
from torch import Tensor

from hydrofleet.settings import Fusion

# Whether USV `to` receives from USV `source`, in a fleet of `size`.
GRAPHS: dict[str, Callable[[int, int, int], bool]] = {
    "ring": lambda to, source, size: to == (source + 1) % size,
    "line": lambda to, source, size: abs(to - source) == 1,
    "star": lambda to, source, size: 0 in (to, source),
    "complete": lambda to, source, size: True,
}


def adjacency(graph: str, size: int) -> Tensor:
    """A[i, j] is 1 where USV i receives from USV j."""
    links = [[i != j and GRAPHS[graph](i, j, size) for j in range(size)] for i in range(size)]
    return torch.tensor(links, dtype=torch.float64)


def mixing(links: Tensor, *, rounds: int, step: float) -> Tensor:
    """The matrix that `rounds` of x <- x - eLx come to, as the rounds are linear.

    e is `step` over the largest in-degree, so any `step` below 1 converges.
    """
    in_degree = links.sum(1)
    laplacian = in_degree.diag() - links
    one_round = torch.eye(len(links)) - step / in_degree.max().clamp_min(1) * laplacian
    return one_round.matrix_power(rounds)


def agree(hidden: Tensor, present: Tensor, settings: Fusion) -> Tensor:
    """The first present USV's state after consensus among the present ones (Algorithm 1).

    `hidden` is (moments, USVs, width), `present` is (moments, USVs), the result (moments, width).
    """
    counts = present.sum(1)
    weights = torch.zeros(present.shape)
    for count in counts.unique().tolist():
        links = adjacency(settings.graph, count)
        first = mixing(links, rounds=settings.rounds, step=settings.step)[0].float()
        rows = counts == count
        weights[present & rows[:, None]] = first.repeat(int(rows.sum()))
    return torch.einsum("mu,muw->mw", weights, hidden)
