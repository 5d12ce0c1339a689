"""Links that lose packets, simulated. `loss` is the chance on each link, in each try."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.consensus import one_round, participant_sets
from hydrofleet.util.topology import Links, among, hops

_TRIES = 5  # on each hop, by the deadline


def lossy_first_state(
    links: Links, present: Tensor, settings: FusionSettings, loss: float, rng: Generator
) -> Tensor:
    """As `first_state`, where a USV leaves out the neighbours whose packets it missed."""
    shares = np.zeros(present.shape, np.float32)
    for members, moments in participant_sets(present.numpy()):
        party = among(links, members)
        state = np.tile(np.eye(1, len(party)), (len(moments), 1, 1))
        for _ in range(settings.rounds):
            arrived = rng.random((len(moments), *party.shape)) >= loss
            state = state @ one_round(party, settings.step, arrived)
        shares[moments[:, None], members] = state[:, 0]
    return torch.from_numpy(shares)


def relayed(links: Links, present: Tensor, loss: float, rng: Generator) -> Tensor:
    """Whose vectors reach the first present USV."""
    away = hops(links | links.T)[present.byte().argmax(1).numpy()]
    missed = 1 - (1 - loss**_TRIES) ** away
    return present & torch.from_numpy(rng.random(missed.shape) >= missed)
