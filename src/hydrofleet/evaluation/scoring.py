"""Scoring a bundle on one side of a data set: each USV on what it heard, and the fleet."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.data.dataset import Dataset
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.data.recording import Split
from hydrofleet.evaluation.chance import ChanceTest, against_chance
from hydrofleet.evaluation.metrics import Floats, Ints, LabelledScores, score
from hydrofleet.fusion.network_outputs import MultiViewSamples
from hydrofleet.inference.embeddings import infer_clips

FLEET = "the fleet"


@dataclass(frozen=True)
class SplitScores:
    """`metrics` holds scores per clip, with those per recording under "per_recording"."""

    metrics: dict[str, Any]
    answers: dict[str, LabelledScores]
    clips: Ints  # for each network's answers
    multiview_samples: Ints  # a clip for each of the fleet's answers
    views: Ints  # (answers, USVs): the clip that each USV heard, or -1
    hidden: Floats  # the first USV's features of those clips

    def against_chance(self, strata: Ints) -> dict[str, ChanceTest]:
        """`strata` has a number for each of the data set's clips."""
        return {
            name: against_chance(
                answers, strata[self.multiview_samples if name == FLEET else self.clips]
            )
            for name, answers in self.answers.items()
        }


def multiview_samples(
    dataset: Dataset, clips: Ints, vectors: list[torch.Tensor]
) -> MultiViewSamples:
    """`vectors` holds each USV's of all the `clips`."""
    views = dataset.views(clips)
    labels = dataset.clips.label[clips[views.max(1)]]
    return MultiViewSamples(vectors, torch.from_numpy(views), torch.from_numpy(labels))


def score_split(
    bundle: Bundle, dataset: Dataset, features: FeatureCache, side: Split, device: torch.device
) -> SplitScores:
    clips, table = dataset.labelled(side), dataset.clips
    hearing = infer_clips(bundle.networks(), features, clips, device)
    unknown: NDArray[Any] = np.zeros(len(clips), bool)
    if novelty := bundle.novelty():
        parts = features.profiles(clips).split(1_024)
        unknown = torch.cat([novelty(own) > 1 for own in parts]).numpy()

    def answered(logits: torch.Tensor, about: Ints, unknown: NDArray[np.bool_]) -> LabelledScores:
        scores = logits.double().softmax(-1).numpy()
        return LabelledScores(scores, table.label[about], table.group[about], unknown)

    def scored(answers: LabelledScores, units: Ints) -> dict[str, Any]:
        per_recording = score(answers.pooled(units), dataset.classes)
        return {**score(answers, dataset.classes), "per_recording": per_recording}

    views = dataset.views(clips)
    moments = clips[views.max(1)]
    logits = hearing.logits[0][views[:, 0]]
    if bundle.fuses:
        together = multiview_samples(dataset, clips, hearing.vectors(bundle.senders()))
        logits = together.fused(bundle.fuser(), together.views)
    answers = {FLEET: answered(logits, moments, (unknown[views] | (views < 0)).all(1))}
    metrics = {"fleet": scored(answers[FLEET], table.passage[moments]), "usvs": {}}
    for usv, name in enumerate(dataset.usvs):
        # Each network is served alone, so the gate tries it on the whole fleet's recordings.
        answers[f"the network of {name}"] = answered(hearing.logits[usv], clips, unknown)
        if (heard := dataset.recorded_by(usv, clips)).any():
            logits = hearing.logits[usv][torch.from_numpy(heard)]
            own = answered(logits, clips[heard], unknown[heard])
            metrics["usvs"][name] = scored(own, table.recording[clips[heard]])
    return SplitScores(
        metrics,
        answers,
        clips,
        moments,
        np.where(views < 0, -1, clips[views]),
        hearing.hidden[0].numpy()[views.max(1)],
    )
