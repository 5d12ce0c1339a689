"""Fitting the fuser: its head on the training side, and its blend on the validation side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor
from torch.nn.functional import cross_entropy

from hydrofleet.fusion.broad import BroadFit
from hydrofleet.fusion.fuser import MAX_PARTY, Fuser
from hydrofleet.fusion.hearing import Moments
from hydrofleet.models.calibration import best_scale

PARTIES = 4  # drawn for each moment


def fit_head(fuser: Fuser, passes: Sequence[Moments], generator: Generator) -> None:
    """`passes` are views of the same moments. Each moment counts once, and each class alike."""
    known = torch.cat(list(dict.fromkeys(passes[0].vectors)))
    fuser.centre.copy_(known.mean(0))
    for part in slice(fuser.classes), slice(fuser.classes, None):
        # The logits and the features weigh the same.
        fuser.spread[part] = (2 * known[:, part].var(0, correction=0).sum()).sqrt().clamp_min(1e-6)
    settings, counts = fuser.settings, passes[0].labels.bincount()
    weights = counts.sum() / counts.count_nonzero() / counts / (PARTIES * len(passes))
    fit = BroadFit(fuser.inputs, fuser.classes, ridge=settings.ridge, seed=generator.initial_seed())
    fit.add_nodes(settings.nodes)
    for moments in passes:
        draws = [random_parties(moments.views, generator) for _ in range(PARTIES)]
        # A party that is drawn twice is fitted once, at twice the weight.
        same = torch.stack([torch.stack([(a == b).all(1) for a in draws]) for b in draws])
        times = same.sum(1) * (same.int().argmax(1) == torch.arange(PARTIES)[:, None])
        kept = times > 0
        parties = replace(moments, labels=moments.labels.expand(PARTIES, -1)[kept])
        counted, done = weights[parties.labels] * times[kept], 0
        for vectors, present, labels in parties.batches(torch.stack(draws)[kept]):
            pooled = fuser.pooled(vectors, present, fuser.shares(present))
            fit.add_samples(pooled, labels, counted[done : (done := done + len(labels))])
    fuser.head = fit.head()


def fit_blend(fuser: Fuser, moments: Moments, generator: Generator, *, groups: int) -> None:
    """The fewer `groups` there are, the nearer it stays to an even blend of equal USVs."""
    batches = []
    for vectors, present, labels in _parties(moments, generator):
        shares = fuser.shares(present)
        head = fuser.head(fuser.pooled(vectors, present, shares))
        batches.append((head, vectors[..., : fuser.classes].clone(), present, shares, labels))
    head, logits, present, shares, labels = map(torch.cat, zip(*batches, strict=True))
    scale = best_scale(head, labels, groups=groups)
    fuser.head.readout *= scale
    free = [fuser.blend.requires_grad_(), fuser.trust.requires_grad_()]
    optimiser = torch.optim.LBFGS(free, max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        blended = fuser.blended(scale * head, logits, present, shares)
        total = cross_entropy(blended, labels, label_smoothing=1 / (groups + 1))
        total = total + sum(own.square().sum() for own in free) / (2 * groups)
        total.backward()
        return total

    optimiser.step(loss)
    fuser.blend, fuser.trust = (own.detach() for own in free)


def random_parties(views: Tensor, generator: Generator) -> Tensor:
    """`views` as a random 2 to 16 USVs would have them, so that one head suits any party.

    Where only one USV heard the moment, another borrows its clip.
    """
    heard = views >= 0
    rank = (torch.rand(views.shape, generator=generator) - heard.float()).argsort(1).argsort(1)
    most = heard.sum(1, keepdim=True).clamp(2, MAX_PARTY)
    size = 2 + (torch.rand(most.shape, generator=generator) * (most - 1)).long()
    return torch.where(rank < size, torch.where(heard, views, views.amax(1, keepdim=True)), -1)


def _parties(moments: Moments, generator: Generator) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    for _ in range(PARTIES):
        yield from moments.batches(random_parties(moments.views, generator))
