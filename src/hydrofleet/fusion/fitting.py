"""Fitting the senders and the fuser's head on the training side, and its blend on validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor
from torch.nn.functional import cross_entropy, pad

from hydrofleet.fusion.broad import BroadFit
from hydrofleet.fusion.fuser import MAX_PARTICIPANTS, Fuser, blended
from hydrofleet.fusion.network_outputs import MultiViewSamples
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.calibration import best_scale
from hydrofleet.training.ridge import NormalEquations

PARTICIPANT_COUNTS = 4  # drawn for each moment
_REFERENCES = 4  # networks whose features set the common space
_CLIPS = 8_000
_RIDGE = 1e-3


def fit_senders(hidden: Sequence[Tensor], width: int) -> list[Sender]:
    """From several networks' features of the same clips.

    Each learns to predict their joint principal components, so that averaging compares like with
    like. Two networks' own features have nothing in common, even where their widths agree.
    """
    hidden = [features[:: 1 + len(features) // _CLIPS] for features in hidden]
    centred = [features.double() - features.mean(0) for features in hidden]
    sizes = [features.square().sum(1).mean().sqrt().clamp_min(1e-9) for features in centred]
    units = [features / size for features, size in zip(centred, sizes, strict=True)]
    joint = torch.cat(units[:_REFERENCES], dim=1)
    axes = torch.pca_lowrank(joint, min(width, *joint.shape), niter=4)[2]
    common = pad(joint @ axes, (0, width - axes.shape[1]))
    senders = []
    for features, unit, size in zip(hidden, units, sizes, strict=True):
        equations = NormalEquations(unit.shape[1], penalty=_RIDGE * len(unit) / unit.shape[1])
        equations.add_rows(unit)
        matrix = (equations.factorise(torch.float64).solve(unit.T @ common) / size).float()
        senders.append(Sender(matrix.T.contiguous().numpy(), (-features.mean(0) @ matrix).numpy()))
    return senders


def fit_head(fuser: Fuser, passes: Sequence[MultiViewSamples], generator: Generator) -> None:
    """`passes` are views of the same moments. Each moment counts once, and each class alike."""
    known = torch.cat(list(dict.fromkeys(passes[0].vectors)))
    fuser.centre[:] = known.mean(0).numpy()
    for part in slice(fuser.classes), slice(fuser.classes, None):
        # The logits and the features weigh the same.
        variance = float(known[:, part].var(0, correction=0).sum())
        fuser.spread[part] = max((2 * variance) ** 0.5, 1e-6)
    settings, counts = fuser.settings, passes[0].labels.bincount()
    weights = counts.sum() / counts.count_nonzero() / counts / (PARTICIPANT_COUNTS * len(passes))
    fit = BroadFit(fuser.inputs, fuser.classes, ridge=settings.ridge, seed=generator.initial_seed())
    fit.add_nodes(settings.nodes)
    for moments in passes:
        draws = [random_participants(moments.views, generator) for _ in range(PARTICIPANT_COUNTS)]
        # A party that is drawn twice is fitted once, at twice the weight.
        same = torch.stack([torch.stack([(a == b).all(1) for a in draws]) for b in draws])
        times = same.sum(1) * (same.int().argmax(1) == torch.arange(PARTICIPANT_COUNTS)[:, None])
        kept = times > 0
        parties = replace(moments, labels=moments.labels.expand(PARTICIPANT_COUNTS, -1)[kept])
        counted, done = weights[parties.labels] * times[kept], 0
        for vectors, present, labels in parties.batches(torch.stack(draws)[kept]):
            pooled = fuser.pooled(vectors, present, fuser.shares(present))
            fit.add_samples(pooled, labels, counted[done : (done := done + len(labels))])
    fuser.head = fit.head()


def fit_blend(
    fuser: Fuser, moments: MultiViewSamples, generator: Generator, *, groups: int
) -> None:
    """The fewer `groups` there are, the nearer it stays to an even blend of equal USVs."""
    batches = []
    for vectors, present, labels in _parties(moments, generator):
        shares = fuser.shares(present)
        head = fuser.head(fuser.pooled(vectors, present, shares))
        batches.append((head, vectors[..., : fuser.classes].clone(), present, shares, labels))
    head, logits, present, shares, labels = map(torch.cat, zip(*batches, strict=True))
    scale = best_scale(head, labels, groups=groups)
    fuser.head.readout *= scale
    free = [torch.tensor(values, requires_grad=True) for values in (fuser.trust, fuser.blend)]
    optimiser = torch.optim.LBFGS(free, max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        fused = blended(scale * head, logits, present, shares, *free)
        total = cross_entropy(fused, labels, label_smoothing=1 / (groups + 1))
        total = total + sum(values.square().sum() for values in free) / (2 * groups)
        total.backward()
        return total

    optimiser.step(loss)
    fuser.trust, fuser.blend = (values.detach().numpy() for values in free)


def random_participants(views: Tensor, generator: Generator) -> Tensor:
    """`views` as a random 2 to 16 USVs would have them, so that one head suits any party.

    Where only one USV heard the moment, another borrows its clip.
    """
    heard = views >= 0
    rank = (torch.rand(views.shape, generator=generator) - heard.float()).argsort(1).argsort(1)
    most = heard.sum(1, keepdim=True).clamp(2, MAX_PARTICIPANTS)
    size = 2 + (torch.rand(most.shape, generator=generator) * (most - 1)).long()
    return torch.where(rank < size, torch.where(heard, views, views.amax(1, keepdim=True)), -1)


def _parties(
    moments: MultiViewSamples, generator: Generator
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    for _ in range(PARTICIPANT_COUNTS):
        yield from moments.batches(random_participants(moments.views, generator))
