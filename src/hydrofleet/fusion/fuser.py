"""The fleet's prediction from its USVs' vectors, for both evaluation and the endpoint."""

import numpy as np
from array_api_compat import array_namespace

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad_head import Array, BroadHead
from hydrofleet.fusion.consensus import first_state
from hydrofleet.util.topology import Links

MAX_PARTICIPANTS = 16


class Fuser:
    """Classifies the participants' pooled vectors (the last step of DMTC's algorithm 1)."""

    head: BroadHead  # once it is fitted or loaded

    def __init__(self, classes: int, links: Links, settings: FusionSettings) -> None:
        self.classes, self.links, self.settings = classes, links, settings
        self.width = classes + settings.width
        self.inputs = (3 if settings.method == "relay" else 1) * self.width + 1
        self.centre = np.zeros(self.width, np.float32)
        self.spread = np.ones(self.width, np.float32)
        self.trust = np.zeros(len(links), np.float32)
        self.blend = np.zeros(3, np.float32)

    def __call__(self, vectors: Array, present: Array) -> Array:
        """Take vectors (samples, USVs, width) and the mask `present` (samples, USVs) to logits."""
        shares = self.shares(present)
        head = self.head(self.pooled(vectors, present, shares))
        trust, blend = map(array_namespace(vectors).asarray, (self.trust, self.blend))
        return blended(head, vectors[..., : self.classes], present, shares, trust, blend)

    def shares(self, present: Array) -> Array:
        if self.settings.method == "consensus":
            return first_state(self.links, present, self.settings)
        return present / _count_present(present)

    def pooled(self, vectors: Array, present: Array, shares: Array) -> Array:
        """The head's input. A relay delivers every vector, so it adds their maxima and minima."""
        xp = array_namespace(vectors)
        scaled = (vectors - xp.asarray(self.centre)) / xp.asarray(self.spread)
        parts = [xp.einsum("su,suw->sw", shares, scaled)]
        if self.settings.method == "relay":
            parts += [
                xp.max(xp.where(present[..., None], scaled, -xp.inf), axis=1),
                xp.min(xp.where(present[..., None], scaled, xp.inf), axis=1),
            ]
        return xp.concat([*parts, 1 / _count_present(present)], axis=1) / len(parts) ** 0.5


def blended(
    head: Array, logits: Array, present: Array, shares: Array, trust: Array, blend: Array
) -> Array:
    """Mix the `head`'s logits with a vote of the USVs' `logits`. A lone USV's logits are kept.

    `trust` is the logarithm of each USV's weight in the vote. `blend` holds the head's share as a
    logit, a log scale, and the slope of that scale against 1 - 2 / participants.
    """
    xp, count = array_namespace(head), _count_present(present)
    weights = shares * xp.exp(trust)
    vote = xp.einsum("su,suc->sc", weights / xp.sum(weights, axis=1, keepdims=True), logits)
    mix, scale, slope = blend
    mixed = vote + (head - vote) * (1 + xp.tanh(mix / 2)) / 2  # a sigmoid that cannot overflow
    return xp.where(count > 1, mixed * xp.exp(scale + slope * (1 - 2 / count)), vote)


def _count_present(present: Array) -> Array:
    xp = array_namespace(present)
    return xp.sum(xp.astype(present, xp.float32), axis=1, keepdims=True)
