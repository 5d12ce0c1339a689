"""Which stretches would teach most: those that settle the most doubt about all the others."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hydrofleet.models.sums import group_means

_LOCALITY = 1.0
_NOISE = 0.1  # how little one label says of its own neighbourhood
_DISPUTE = 0.5
_CANDIDATES, _KNOWN = 2_500, 2_000


@dataclass(frozen=True)
class Stretches:
    """What a model made of each, pooled over its clips and over the USVs that heard it."""

    places: Tensor  # hidden features, at unit length
    scores: Tensor
    dispute: Tensor  # how far the USVs' own scores lie from those, from 0 to 1

    @classmethod
    def pooled(cls, stretch: Tensor, usv: Tensor, hidden: Tensor, scores: Tensor) -> Self:
        """From rows that each hold one USV's answer for one clip. Stretches count from 0."""
        together = group_means(scores, stretch)
        views, view = torch.stack([stretch, usv], 1).unique(dim=0, return_inverse=True)
        apart = (group_means(scores, view) - together[views[:, 0]]).abs().sum(1, keepdim=True) / 2
        places = normalize(group_means(hidden - hidden.mean(0), stretch))
        return cls(places, together, group_means(apart, views[:, 0])[:, 0])

    @property
    def uncertainty(self) -> Tensor:
        """1 where the two best types are level."""
        best, second = self.scores.topk(2).values.T
        return 1 - (best - second)


def choose(stretches: Stretches, *, open_: Tensor, labelled: Tensor, count: int) -> list[int]:
    """The best `count` of the `open_` stretches, best first. Both are masks.

    Under a Gaussian process over the hidden features, a label takes variance from the stretches
    like it. Each pick takes the most, weighted by doubt, and so the next goes elsewhere.
    """
    doubt = stretches.uncertainty + _DISPUTE * stretches.dispute
    pool, known = open_.nonzero()[:, 0], labelled.nonzero()[:, 0]
    pool = pool[doubt[pool].argsort(descending=True, stable=True)[:_CANDIDATES]]
    places, old = stretches.places[pool], stretches.places[known[:: 1 + len(known) // _KNOWN]]
    noisy = _likeness(old, old) + _NOISE * torch.eye(len(old))
    between = _likeness(old, places)
    covariance = _likeness(places, places) - between.T @ torch.linalg.solve(noisy, between)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        spread = covariance.diagonal() + _NOISE
        gains = covariance.square() @ doubt[pool] / spread
        gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        covariance -= torch.outer(covariance[best], covariance[best] / spread[best])
    return pool[picks].tolist()


def _likeness(some: Tensor, others: Tensor) -> Tensor:
    return (2 * _LOCALITY * (some @ others.T - 1)).exp()
