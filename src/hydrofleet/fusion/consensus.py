"""Consensus over a directed graph (DMTC, equation 4, with its sign corrected)."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hydrofleet.fusion.graphs import Links, among
from hydrofleet.settings import Fusion


def one_round(links: Links, step: float, arrived: NDArray[np.bool_] | bool = True) -> Tensor:
    """The matrix of x <- x - eLx, where only the packets that `arrived` (..., USVs, USVs) count.

    e is `step` over the largest in-degree, so any `step` below 1 converges.
    """
    pulls = torch.from_numpy((links & arrived) * step / max(1, int(links.sum(1).max())))
    return pulls + torch.diag_embed(1 - pulls.sum(-1))


def first_state(links: Links, present: Tensor, settings: Fusion) -> Tensor:
    """Each USV's share in the first present one's state after the rounds (Algorithm 1).

    The rounds are linear, so they are one matrix. `present` and the result are (moments, USVs).
    """
    shares = torch.zeros(present.shape)
    for members, moments in parties_of(present):
        mixing = one_round(among(links, members.numpy()), settings.step)
        shares[moments[:, None], members] = mixing.matrix_power(settings.rounds)[0].float()
    return shares


def parties_of(present: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each distinct row of `present`, with the moments that have it."""
    rows = np.packbits(present.numpy(), axis=1)  # far quicker to sort than rows of booleans
    keys = rows.view(f"V{rows.shape[1]}")[:, 0]
    _, first, party, sizes = np.unique(keys, True, True, True)
    moments = torch.from_numpy(party).argsort().split(sizes.tolist())
    return zip(present[first], moments, strict=True)
