"""The acquisition function of active learning: which labels would most reduce uncertainty."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hydrofleet.models.sums import group_means

_KERNEL_GAMMA = 1.0
_LABEL_NOISE = 0.1  # a variance, which limits what one label says about its neighbours
_DISAGREEMENT_WEIGHT = 0.5
_MAX_CANDIDATES, _MAX_LABELLED = 2_500, 2_000


@dataclass(frozen=True)
class Stretches:
    """A model's outputs for each segment, averaged over its clips and the USVs that recorded it."""

    embeddings: Tensor  # hidden features, at unit length
    scores: Tensor
    disagreement: Tensor  # how far single USVs' scores lie from `scores`, from 0 to 1

    @classmethod
    def pooled(cls, segment: Tensor, usv: Tensor, hidden: Tensor, scores: Tensor) -> Self:
        """Pool rows that each hold one USV's outputs for one clip. Segments are numbered from 0."""
        means = group_means(scores, segment)
        views, view = torch.stack([segment, usv], 1).unique(dim=0, return_inverse=True)
        distances = (group_means(scores, view) - means[views[:, 0]]).abs().sum(1, keepdim=True) / 2
        embeddings = normalize(group_means(hidden - hidden.mean(0), segment))
        return cls(embeddings, means, group_means(distances, views[:, 0])[:, 0])

    @property
    def uncertainty(self) -> Tensor:
        """One minus the margin between the two highest scores."""
        best, second = self.scores.topk(2).values.T
        return 1 - (best - second)


def choose(predictions: Stretches, *, open_: Tensor, labelled: Tensor, count: int) -> list[int]:
    """Choose `count` of the `open_` segments, best first. `open_` and `labelled` are masks.

    Under a Gaussian process over the embeddings, a label reduces the variance of similar segments.
    Each pick removes the most variance, weighted by uncertainty, so the next pick is unlike it.
    """
    weights = predictions.uncertainty + _DISAGREEMENT_WEIGHT * predictions.disagreement
    pool, known = open_.nonzero()[:, 0], labelled.nonzero()[:, 0]
    pool = pool[weights[pool].argsort(descending=True, stable=True)[:_MAX_CANDIDATES]]
    candidates = predictions.embeddings[pool]
    observed = predictions.embeddings[known[:: 1 + len(known) // _MAX_LABELLED]]
    noisy = _kernel(observed, observed) + _LABEL_NOISE * torch.eye(len(observed))
    cross = _kernel(observed, candidates)
    covariance = _kernel(candidates, candidates) - cross.T @ torch.linalg.solve(noisy, cross)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        variance = covariance.diagonal() + _LABEL_NOISE
        gains = covariance.square() @ weights[pool] / variance
        gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        covariance -= torch.outer(covariance[best], covariance[best] / variance[best])
    return pool[picks].tolist()


def _kernel(left: Tensor, right: Tensor) -> Tensor:
    """The RBF kernel, for rows of unit length."""
    return (2 * _KERNEL_GAMMA * (left @ right.T - 1)).exp()
