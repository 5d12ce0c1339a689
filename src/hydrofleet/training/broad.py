"""Fitting a broad learning head in closed form, and teaching it with its own pseudo-labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from hydrofleet.config.settings import BroadSettings, Recipe
from hydrofleet.models.broad_nodes import COMPONENTS, BroadNodes
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.network import Network
from hydrofleet.models.sums import group_means
from hydrofleet.training.examples import Checkpoints, CurveCallback, CurvePoint, subsample
from hydrofleet.training.loss_terms import class_balance
from hydrofleet.training.ridge import Ridge

_ANCHOR = 0.3  # the labels-only head's say in every round, which stops a slow drift
_ALIGNMENT_STEPS = 40
_EVEN_STRETCHES = 10  # added to each class, as a few labels say little of how common it is
_PCA_CLIPS = 2_000
_CLIPS_AT_ONCE = 2_000


@dataclass(frozen=True)
class EmbeddedClips:
    """Clips as `Network.describe` gives them."""

    labelled: Tensor
    labels: Tensor
    labelled_stretches: Tensor
    unlabelled: Tensor
    groups: Tensor  # of the unlabelled clips
    segments: Tensor  # of the unlabelled clips: those that hold the same sound
    validation: Tensor
    validation_labels: Tensor


class BroadTrainer:
    """Fits `network`'s head. With unlabelled clips, it must have had the labels alone first."""

    def __init__(self, network: Network, clips: EmbeddedClips, settings: BroadSettings) -> None:
        self.network, self.clips, self.settings = network, clips, settings
        self.steps = settings.rounds if len(clips.unlabelled) else 1
        self.curve: list[CurvePoint] = []

    def result(self) -> Network:
        return self.network

    @torch.no_grad()
    def fit(
        self, recipe: Recipe, report: CurveCallback, checkpoints: Checkpoints | None = None
    ) -> None:
        """It takes seconds, so it keeps no checkpoints."""
        device = choose_device(recipe)
        clips = EmbeddedClips(**{name: own.to(device) for name, own in vars(self.clips).items()})
        broad, head = self.network.to(device).broad, self.network.head
        assert broad is not None
        classes, labelled = head.out_features, len(clips.labels)
        first = scores = broad(clips.unlabelled)[:, :classes]

        torch.manual_seed(recipe.seed)
        basis = _Basis(broad, torch.cat([clips.labelled, clips.unlabelled]), self.settings)
        counts = clips.labels.bincount(minlength=classes)
        shares = counts / labelled * len(clips.labelled_stretches.unique()) + _EVEN_STRETCHES
        shares /= shares.sum()
        weights = class_balance(counts, beta=recipe.train.balance)[clips.labels]
        weights = torch.cat([weights, weights.new_ones(len(first))])
        ridge = Ridge(basis.nodes, weights, penalty=self.settings.ridge)
        ridge.hold_out([labelled + rows for rows in _members(clips.groups)])
        head.weight.copy_(torch.eye(*head.weight.shape))
        head.bias.zero_()
        targets = one_hot(clips.labels, classes).float()
        for step in range(1, self.steps + 1):
            if len(first):
                guesses = pseudo_labels(scores, clips.segments, shares, self.settings)
                targets = torch.cat([targets[:labelled], guesses])
                # No group hears its own pseudo-labels back, so a mistake cannot confirm itself.
                scores = ridge.unseen(targets - 1 / classes)[labelled:].lerp(first, _ANCHOR)
            basis.project(ridge.readout(targets - 1 / classes))
            right = head(broad(clips.validation)).argmax(1) == clips.validation_labels
            self.curve.append({"step": step, "val_accuracy": right.float().mean().item()})
            report(self.curve[-1])


def pseudo_labels(
    scores: Tensor, stretches: Tensor, shares: Tensor, settings: BroadSettings
) -> Tensor:
    """Soft labels from each stretch's mean scores, drawn towards the labelled classes' `shares`.

    At `alignment` 1 they take those shares exactly, which does harm where the unlabelled audio is
    mostly of one class.
    """
    _, stretch = stretches.unique(return_inverse=True)
    pooled = group_means(scores, stretch)[stretch]
    logits = pooled / (settings.temperature * pooled.std().clamp_min(1e-9))
    bias = torch.zeros_like(shares)
    for _ in range(_ALIGNMENT_STEPS):
        taken = (logits + bias).softmax(1).mean(0)
        bias = settings.alignment * (bias + (shares + 1e-9).log() - (taken + 1e-9).log())
    return (logits + bias).softmax(1)


class _Basis:
    """The training clips' nodes, decorrelated and centred, and the way back to the network's."""

    def __init__(self, broad: BroadNodes, descriptions: Tensor, settings: BroadSettings) -> None:
        self.broad = broad
        self.whitening = broad.place(descriptions, settings)
        self.split = descriptions.shape[1]
        width = self.split + self.whitening.shape[1]
        self.nodes = descriptions.new_ones(len(descriptions), width + 1)  # the last is the offset
        for own, rows in zip(
            descriptions.split(_CLIPS_AT_ONCE), self.nodes.split(_CLIPS_AT_ONCE), strict=True
        ):
            features, enhancement = broad.nodes(own)
            rows[:, :-1] = torch.cat([features, enhancement @ self.whitening], dim=1)
        self.centre = self.nodes[:, :-1].mean(0)
        self.nodes[:, :-1] -= self.centre
        sample = subsample(self.nodes, _PCA_CLIPS)
        found = torch.pca_lowrank(sample, min(COMPONENTS, *sample.shape))[2]
        self.components = torch.nn.functional.pad(found, (0, COMPONENTS - found.shape[1]))

    def project(self, readout: Tensor) -> None:
        """Make `readout` the network's scores."""
        matrix = torch.cat([readout, self.components], dim=1)
        features, enhancement = matrix[: self.split], matrix[self.split : -1]
        self.broad.projection.weight.copy_(torch.cat([features, self.whitening @ enhancement]).T)
        self.broad.projection.bias.copy_(matrix[-1] - self.centre @ matrix[:-1])


def _members(groups: Tensor) -> list[Tensor]:
    _, sizes = groups.unique(return_counts=True)
    return list(groups.argsort(stable=True).split(sizes.tolist())) if len(groups) else []
