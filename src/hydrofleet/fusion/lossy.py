"""Simulates links that lose packets. `loss` is the probability for each link and each try."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.consensus import one_round, participant_sets
from hydrofleet.util.topology import Links, among, hops

_TRIES = 5  # on each hop, before the deadline


def lossy_first_state(
    links: Links, present: Tensor, settings: FusionSettings, loss: float, rng: Generator
) -> Tensor:
    """As `first_state`, but in each round a USV ignores the neighbours whose packets were lost."""
    shares = np.zeros(present.shape, np.float32)
    for members, samples in participant_sets(present.numpy()):
        subgraph = among(links, members)
        state = np.tile(np.eye(1, len(subgraph)), (len(samples), 1, 1))
        for _ in range(settings.rounds):
            arrived = rng.random((len(samples), *subgraph.shape)) >= loss
            state = state @ one_round(subgraph, settings.step, arrived)
        shares[samples[:, None], members] = state[:, 0]
    return torch.from_numpy(shares)


def relayed(links: Links, present: Tensor, loss: float, rng: Generator) -> Tensor:
    """A mask of the USVs whose vectors reach the first participant."""
    distances = hops(links | links.T)[present.byte().argmax(1).numpy()]
    lost = 1 - (1 - loss**_TRIES) ** distances
    return present & torch.from_numpy(rng.random(lost.shape) >= lost)
