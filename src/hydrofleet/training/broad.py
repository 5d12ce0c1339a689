"""Fits a broad learning head in closed form, and self-trains it on its pseudo-labels."""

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

_ANCHOR = 0.3  # the labels-only head's share of each round's scores, which stops a slow drift
_ALIGNMENT_STEPS = 40
_PRIOR_SEGMENTS = 10  # added to each class, as a few labels say little of how common it is
_PCA_CLIPS = 2_000
_CLIPS_AT_ONCE = 2_000


@dataclass(frozen=True)
class EmbeddedClips:
    """The clips' embeddings from `Network.embed`, with their labels, groups and segments."""

    labelled: Tensor
    labels: Tensor
    labelled_stretches: Tensor
    unlabelled: Tensor
    groups: Tensor  # of the unlabelled clips
    segments: Tensor  # of the unlabelled clips; the clips of a segment hold the same sound
    validation: Tensor
    validation_labels: Tensor


class BroadTrainer:
    """Fits `network`'s head. To use unlabelled clips, first fit it to the labels alone."""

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
        """Fit the head. That takes seconds, so no checkpoints are saved."""
        device = choose_device(recipe)
        clips = EmbeddedClips(*(tensor.to(device) for tensor in vars(self.clips).values()))
        broad, head = self.network.to(device).broad, self.network.head
        assert broad is not None
        classes, labelled = head.out_features, len(clips.labels)
        supervised_scores = scores = broad(clips.unlabelled)[:, :classes]

        torch.manual_seed(recipe.seed)
        basis = _Basis(broad, torch.cat([clips.labelled, clips.unlabelled]), self.settings)
        counts = clips.labels.bincount(minlength=classes)
        shares = counts / labelled * len(clips.labelled_stretches.unique()) + _PRIOR_SEGMENTS
        shares /= shares.sum()
        weights = class_balance(counts, beta=recipe.train.balance)[clips.labels]
        weights = torch.cat([weights, weights.new_ones(len(supervised_scores))])
        ridge = Ridge(basis.nodes, weights, penalty=self.settings.ridge)
        ridge.hold_out([labelled + rows for rows in _rows_by_group(clips.groups)])
        head.weight.copy_(torch.eye(*head.weight.shape))
        head.bias.zero_()
        targets = one_hot(clips.labels, classes).float()
        for step in range(1, self.steps + 1):
            if len(supervised_scores):
                soft_labels = pseudo_labels(scores, clips.segments, shares, self.settings)
                targets = torch.cat([targets[:labelled], soft_labels])
                # Each group is scored without its pseudo-labels, so no mistake confirms itself.
                held_out = ridge.predict_held_out(targets - 1 / classes)[labelled:]
                scores = held_out.lerp(supervised_scores, _ANCHOR)
            basis.project(ridge.readout(targets - 1 / classes))
            correct = head(broad(clips.validation)).argmax(1) == clips.validation_labels
            self.curve.append({"step": step, "val_accuracy": correct.float().mean().item()})
            report(self.curve[-1])


def pseudo_labels(
    scores: Tensor, segments: Tensor, shares: Tensor, settings: BroadSettings
) -> Tensor:
    """Soft labels from each segment's mean scores, shifted towards the classes' `shares`.

    At `alignment` 1 the labels match those shares exactly, which does harm if the unlabelled audio
    is mostly of one class.
    """
    _, segment = segments.unique(return_inverse=True)
    pooled = group_means(scores, segment)[segment]
    logits = pooled / (settings.temperature * pooled.std().clamp_min(1e-9))
    bias = torch.zeros_like(shares)
    for _ in range(_ALIGNMENT_STEPS):
        predicted = (logits + bias).softmax(1).mean(0)
        bias = settings.alignment * (bias + (shares + 1e-9).log() - (predicted + 1e-9).log())
    return (logits + bias).softmax(1)


class _Basis:
    """The training clips' whitened, centred nodes, and their mapping to the network's nodes."""

    def __init__(self, broad: BroadNodes, embeddings: Tensor, settings: BroadSettings) -> None:
        self.broad = broad
        self.whitening = broad.place(embeddings, settings)
        self.feature_nodes = embeddings.shape[1]
        width = self.feature_nodes + self.whitening.shape[1]
        self.nodes = embeddings.new_ones(len(embeddings), width + 1)  # the last is the offset
        for start in range(0, len(embeddings), _CLIPS_AT_ONCE):
            batch = slice(start, start + _CLIPS_AT_ONCE)
            features, enhancement = broad.nodes(embeddings[batch])
            self.nodes[batch, :-1] = torch.cat([features, enhancement @ self.whitening], dim=1)
        self.centre = self.nodes[:, :-1].mean(0)
        self.nodes[:, :-1] -= self.centre
        sample = subsample(self.nodes, _PCA_CLIPS)
        axes = torch.pca_lowrank(sample, min(COMPONENTS, *sample.shape))[2]
        self.components = torch.nn.functional.pad(axes, (0, COMPONENTS - axes.shape[1]))

    def project(self, readout: Tensor) -> None:
        """Write `readout` and the principal components into the network's projection."""
        matrix = torch.cat([readout, self.components], dim=1)
        features, enhancement = matrix[: self.feature_nodes], matrix[self.feature_nodes : -1]
        self.broad.projection.weight.copy_(torch.cat([features, self.whitening @ enhancement]).T)
        self.broad.projection.bias.copy_(matrix[-1] - self.centre @ matrix[:-1])


def _rows_by_group(groups: Tensor) -> list[Tensor]:
    _, sizes = groups.unique(return_counts=True)
    return list(groups.argsort(stable=True).split(sizes.tolist())) if len(groups) else []
