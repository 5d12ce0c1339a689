"""The fleet's answer from its USVs' vectors. Evaluation and the endpoint both answer from here."""

import numpy as np
from array_api_compat import array_namespace

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.broad_head import Array, BroadHead
from hydrofleet.fusion.consensus import first_state
from hydrofleet.util.topology import Links

MAX_PARTICIPANTS = 16


class Fuser:
    """One head for any party. Its logits are mixed with the mean of the party's own."""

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
        """Vectors (moments, USVs, width) and who is `present` (moments, USVs), to logits."""
        shares = self.shares(present)
        head = self.head(self.pooled(vectors, present, shares))
        trust, blend = map(array_namespace(vectors).asarray, (self.trust, self.blend))
        return blended(head, vectors[..., : self.classes], present, shares, trust, blend)

    def shares(self, present: Array) -> Array:
        if self.settings.method == "consensus":
            return first_state(self.links, present, self.settings)
        return present / _party_size(present)

    def pooled(self, vectors: Array, present: Array, shares: Array) -> Array:
        """What the head reads. A relay delivers every vector, so it has their extremes too."""
        xp = array_namespace(vectors)
        unit = (vectors - xp.asarray(self.centre)) / xp.asarray(self.spread)
        parts = [xp.einsum("mu,muw->mw", shares, unit)]
        if self.settings.method == "relay":
            parts += [
                xp.max(xp.where(present[..., None], unit, -xp.inf), axis=1),
                xp.min(xp.where(present[..., None], unit, xp.inf), axis=1),
            ]
        return xp.concat([*parts, 1 / _party_size(present)], axis=1) / len(parts) ** 0.5


def blended(
    head: Array, logits: Array, present: Array, shares: Array, trust: Array, blend: Array
) -> Array:
    """The `head`'s logits, mixed with a vote of the USVs' `logits`. A lone USV keeps its own.

    `trust` is the logarithm of each USV's weight in the vote. `blend` holds the head's share as a
    logit, a log scale, and that scale's slope over 1 / party.
    """
    xp, count = array_namespace(head), _party_size(present)
    trusted = shares * xp.exp(trust)
    vote = xp.einsum("mu,muc->mc", trusted / xp.sum(trusted, axis=1, keepdims=True), logits)
    mix, scale, slope = blend
    mixed = vote + (head - vote) * (1 + xp.tanh(mix / 2)) / 2  # a sigmoid that cannot overflow
    return xp.where(count > 1, mixed * xp.exp(scale + slope * (1 - 2 / count)), vote)


def _party_size(present: Array) -> Array:
    xp = array_namespace(present)
    return xp.sum(xp.astype(present, xp.float32), axis=1, keepdims=True)
