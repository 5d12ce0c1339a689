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
    """The matrix of one round, x <- x - eLx (DMTC, equation 4).

    Only the packets that `arrived` (..., USVs, USVs) count. e is `step` over the largest in-degree,
    so any `step` below 1 converges.
    """
    mixing = (links & arrived) * (step / max(1, int(links.sum(1).max())))
    usvs = np.arange(len(links))
    mixing[..., usvs, usvs] += 1 - mixing.sum(-1)
    return mixing


def first_state(links: Links, present: Array, settings: FusionSettings) -> Array:
    """Each USV's weight in the first participant's final state (DMTC, algorithm 1).

    The rounds are linear, so they are one matrix. `present` and the result are (samples, USVs).
    """
    shares = np.zeros(present.shape, np.float32)
    for members, samples in participant_sets(np.asarray(present)):
        mixing = one_round(among(links, members), settings.step)
        shares[samples[:, None], members] = np.linalg.matrix_power(mixing, settings.rounds)[0]
    return array_namespace(present).asarray(shares)


def participant_sets(
    present: NDArray[np.bool_],
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.intp]]]:
    """Each distinct row of `present`, with the indices of the samples that have that row."""
    rows = np.packbits(present, axis=1)  # far quicker to sort than rows of booleans
    keys = rows.view(f"V{rows.shape[1]}")[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    samples = np.split(inverse.argsort(stable=True), np.bincount(inverse).cumsum()[:-1])
    return zip(present[first], samples, strict=True)
