"""A challenger against an earlier champion, on the same validation clips."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.settings import PromotionSettings
from hydrofleet.data.dataset import Dataset
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.evaluation.metrics import Ints, paired_interval
from hydrofleet.evaluation.scoring import multiview_samples
from hydrofleet.fusion.baselines import average_vote
from hydrofleet.fusion.network_outputs import MultiViewSamples
from hydrofleet.inference.embeddings import infer_clips
from hydrofleet.util.names import normalise_name

OVERALL = "overall"
# Not `promote.significance`, which tuning lowers: that would let a worse model through.
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class PredictedClasses:
    """A model's answers, as the data's class numbers."""

    fleet: Ints  # for each moment
    usvs: list[Ints]  # for each of the data's USVs, for each clip


@dataclass(frozen=True)
class Comparison:
    about: str
    challenger: float
    rival: float
    margin: float
    groups: int
    low: float  # and `high`: bounds on the challenger's lead, from a bootstrap over groups
    high: float

    @property
    def lost(self) -> bool:
        """By more than the margin, and on enough groups that it is no accident."""
        beyond_margin = self.challenger < self.rival - self.margin - 1e-9
        return beyond_margin and self.groups > 1 and self.high < 0


def predict_classes(
    bundle: Bundle, classes: list[int], data: Dataset, features: FeatureCache, device: torch.device
) -> PredictedClasses:
    """On the validation side. `classes` has the data's number for each of the bundle's classes.

    A USV that the bundle lacks has its first network, and votes.
    """
    metadata, clips = bundle.metadata, data.labelled("val")
    hearing = infer_clips(bundle.networks(), features, clips, device)
    places = {normalise_name(name): number for number, name in enumerate(metadata.usvs)}
    theirs = [places.get(normalise_name(name), 0) for name in data.usvs]
    moments = multiview_samples(data, clips, [hearing.logits[own] for own in theirs])
    if bundle.fuses and places.keys() >= set(map(normalise_name, data.usvs)):
        views = torch.full((len(moments.views), len(metadata.usvs)), -1)
        views[:, theirs] = moments.views
        sent = MultiViewSamples(hearing.vectors(bundle.senders()), views, moments.labels)
        fleet = sent.fused(bundle.fuser(), views)
    else:
        fleet = moments.fused(average_vote, moments.views)
    numbers = np.array(classes)
    fleet_calls, *own_calls = (numbers[own.argmax(1).numpy()] for own in (fleet, *moments.vectors))
    return PredictedClasses(fleet_calls, own_calls)


def compare(
    challenger: PredictedClasses,
    rival: PredictedClasses,
    data: Dataset,
    fair: NDArray[np.bool_],
    margins: PromotionSettings,
) -> Iterator[Comparison]:
    """Accuracy overall, in each class and on each USV, over the `fair` validation clips."""
    clips = data.labelled("val")
    labels, first = data.clips.label[clips], data.views(clips).max(1)
    right = [own.fleet == labels[first] for own in (challenger, rival)]
    groups = data.clips.group[clips]
    parts = [(OVERALL, right, groups[first], fair[first], margins.margin)]
    for label, name in enumerate(data.classes):
        chosen = (fair & (labels == label))[first]
        parts.append((f"in {name}", right, groups[first], chosen, margins.class_margin))
    for usv, name in enumerate(data.usvs):
        alone = [own.usvs[usv] == labels for own in (challenger, rival)]
        chosen = fair & data.recorded_by(usv, clips)
        parts.append((f"on {name}", alone, groups, chosen, margins.usv_margin))
    for about, both, group, chosen, margin in parts:
        if chosen.any():
            ours, theirs = (correct[chosen].astype(float) for correct in both)
            bounds = paired_interval(ours - theirs, group[chosen], _SIGNIFICANCE)
            count = len(np.unique(group[chosen]))
            yield Comparison(
                about, float(ours.mean()), float(theirs.mean()), margin, count, *bounds
            )
