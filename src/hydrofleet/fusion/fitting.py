"""Fits the senders and the fusion head on the training split, and the blend on validation."""

from collections.abc import Sequence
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

_DRAWS = 4  # random sets of participants for each multi-view sample
_REFERENCE_NETWORKS = 4  # networks whose features set the common space
_MAX_CLIPS = 8_000
_RIDGE = 1e-3


def fit_senders(hidden: Sequence[Tensor], width: int) -> list[Sender]:
    """Fit a sender for each network, from the networks' hidden features of the same clips.

    Each sender predicts the networks' joint principal components, so that vectors can be averaged.
    Two networks' hidden features have different meanings, even if their widths agree.
    """
    hidden = [features[:: 1 + len(features) // _MAX_CLIPS] for features in hidden]
    centred = [features.double() - features.mean(0) for features in hidden]
    norms = [features.square().sum(1).mean().sqrt().clamp_min(1e-9) for features in centred]
    scaled = [features / norm for features, norm in zip(centred, norms, strict=True)]
    joint = torch.cat(scaled[:_REFERENCE_NETWORKS], dim=1)
    axes = torch.pca_lowrank(joint, min(width, *joint.shape), niter=4)[2]
    common = pad(joint @ axes, (0, width - axes.shape[1]))
    senders = []
    for features, inputs, norm in zip(hidden, scaled, norms, strict=True):
        equations = NormalEquations(inputs.shape[1], penalty=_RIDGE * len(inputs) / inputs.shape[1])
        equations.add_rows(inputs)
        matrix = (equations.factorise(torch.float64).solve(inputs.T @ common) / norm).float()
        senders.append(Sender(matrix.T.contiguous().numpy(), (-features.mean(0) @ matrix).numpy()))
    return senders


def fit_head(fuser: Fuser, passes: Sequence[MultiViewSamples], generator: Generator) -> None:
    """Fit the head, weighting all classes alike. `passes` all hold the same samples."""
    all_vectors = torch.cat(list(dict.fromkeys(passes[0].vectors)))  # a shared network counts once
    fuser.centre[:] = all_vectors.mean(0).numpy()
    for part in slice(fuser.classes), slice(fuser.classes, None):
        # The logits and the features weigh the same.
        variance = float(all_vectors[:, part].var(0, correction=0).sum())
        fuser.spread[part] = max((2 * variance) ** 0.5, 1e-6)
    settings, counts = fuser.settings, passes[0].labels.bincount()
    class_weights = counts.sum() / counts.count_nonzero() / counts / (_DRAWS * len(passes))
    fit = BroadFit(fuser.inputs, fuser.classes, ridge=settings.ridge, seed=generator.initial_seed())
    fit.add_nodes(settings.nodes)
    for samples in passes:
        draws = torch.stack([random_participants(samples.views, generator) for _ in range(_DRAWS)])
        # A set of participants that is drawn twice is fitted once, at twice the weight.
        same = torch.stack([(draws == draw).all(-1) for draw in draws])  # (draws, draws, samples)
        is_first = same.int().argmax(1) == torch.arange(_DRAWS)[:, None]
        distinct = replace(samples, labels=samples.labels.expand(_DRAWS, -1)[is_first])
        weights = class_weights[distinct.labels] * same.sum(1)[is_first]
        for vectors, present, labels in distinct.batches(draws[is_first]):
            pooled = fuser.pooled(vectors, present, fuser.shares(present))
            fit.add_samples(pooled, labels, weights[: len(labels)])
            weights = weights[len(labels) :]
    fuser.head = fit.head()


def fit_blend(
    fuser: Fuser, multiview: MultiViewSamples, generator: Generator, *, groups: int
) -> None:
    """Fit the blend of head and vote. With few `groups`, it stays near equal weights."""
    batches = []
    for _ in range(_DRAWS):
        views = random_participants(multiview.views, generator)
        for vectors, present, labels in multiview.batches(views):
            shares = fuser.shares(present)
            head = fuser.head(fuser.pooled(vectors, present, shares))
            batches.append((head, vectors[..., : fuser.classes].clone(), present, shares, labels))
    head, logits, present, shares, labels = map(torch.cat, zip(*batches, strict=True))
    scale = best_scale(head, labels, groups=groups)
    fuser.head.readout *= scale
    parameters = [torch.tensor(values, requires_grad=True) for values in (fuser.trust, fuser.blend)]
    optimiser = torch.optim.LBFGS(parameters, max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        fused = blended(scale * head, logits, present, shares, *parameters)
        total = cross_entropy(fused, labels, label_smoothing=1 / (groups + 1))
        total = total + sum(values.square().sum() for values in parameters) / (2 * groups)
        total.backward()
        return total

    optimiser.step(loss)
    fuser.trust, fuser.blend = (values.detach().numpy() for values in parameters)


def random_participants(views: Tensor, generator: Generator) -> Tensor:
    """Keep a random 2 to 16 of each sample's `views`, so that one head suits any participants.

    If only one USV recorded a sample, a second USV is given the same clip.
    """
    recorded = views >= 0
    keys = torch.rand(views.shape, generator=generator) - recorded.float()  # absent USVs sort last
    available = recorded.sum(1, keepdim=True).clamp(2, MAX_PARTICIPANTS)
    count = 2 + (torch.rand(available.shape, generator=generator) * (available - 1)).long()
    filled = views.where(recorded, views.amax(1, keepdim=True))
    return filled.where(keys.argsort(1).argsort(1) < count, -1)
