"""Consensus over a directed graph (DMTC, equation 4, with its sign corrected)."""

from collections.abc import Iterator

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad_head import Array
from hydrofleet.util.topology import Links, among


def one_round(
    links: Links, step: float, arrived: NDArray[np.bool_] | bool = True
) -> NDArray[np.floating]:
    """The matrix of x <- x - eLx, where only the packets that `arrived` (..., USVs, USVs) count.

    e is `step` over the largest in-degree, so any `step` below 1 converges.
    """
    mixing = (links & arrived) * (step / max(1, int(links.sum(1).max())))
    usvs = np.arange(len(links))
    mixing[..., usvs, usvs] += 1 - mixing.sum(-1)
    return mixing


def first_state(links: Links, present: Array, settings: FusionSettings) -> Array:
    """Each USV's share in the first present one's state after the rounds (Algorithm 1).

    The rounds are linear, so they are one matrix. `present` and the result are (moments, USVs).
    """
    shares = np.zeros(present.shape, np.float32)
    for members, moments in participant_sets(np.asarray(present)):
        mixing = one_round(among(links, members), settings.step)
        shares[moments[:, None], members] = np.linalg.matrix_power(mixing, settings.rounds)[0]
    return array_namespace(present).asarray(shares)


def participant_sets(
    present: NDArray[np.bool_],
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.intp]]]:
    """Each distinct row of `present`, with the moments that have it."""
    rows = np.packbits(present, axis=1)  # far quicker to sort than rows of booleans
    keys = rows.view(f"V{rows.shape[1]}")[:, 0]
    _, first, party, sizes = np.unique(keys, True, True, True)
    moments = np.split(party.argsort(stable=True), sizes.cumsum()[:-1])
    return zip(present[first], moments, strict=True)
