"""Scoring a bundle on one split of a data set: each USV on its recordings, and the fleet."""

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
    predictions: dict[str, LabelledScores]  # of the fleet, and of each USV's network
    clips: Ints  # the clip of each of a network's predictions
    multiview_samples: Ints  # one clip for each of the fleet's predictions
    views: Ints  # (multi-view samples, USVs): the clip that each USV recorded, or -1
    hidden: Floats  # the first USV's hidden features, for each multi-view sample

    def against_chance(self, strata: Ints) -> dict[str, ChanceTest]:
        """`strata` has a number for each of the data set's clips."""
        return {
            name: against_chance(
                predictions, strata[self.multiview_samples if name == FLEET else self.clips]
            )
            for name, predictions in self.predictions.items()
        }


def multiview_samples(
    dataset: Dataset, clips: Ints, vectors: list[torch.Tensor]
) -> MultiViewSamples:
    """`vectors` has a tensor for each USV, with a row for each of the `clips`."""
    views = dataset.views(clips)
    labels = dataset.clips.label[clips[views.max(1)]]
    return MultiViewSamples(vectors, torch.from_numpy(views), torch.from_numpy(labels))


def score_split(
    bundle: Bundle, dataset: Dataset, features: FeatureCache, split: Split, device: torch.device
) -> SplitScores:
    clips, table = dataset.labelled(split), dataset.clips
    outputs = infer_clips(bundle.networks(), features, clips, device)
    unknown: NDArray[Any] = np.zeros(len(clips), bool)
    if novelty := bundle.novelty():
        batches = features.profiles(clips).split(1_024)
        unknown = torch.cat([novelty(profiles) > 1 for profiles in batches]).numpy()

    def with_labels(logits: torch.Tensor, rows: Ints, unknown: NDArray[np.bool_]) -> LabelledScores:
        scores = logits.double().softmax(-1).numpy()
        return LabelledScores(scores, table.label[rows], table.group[rows], unknown)

    def metrics_of(predictions: LabelledScores, units: Ints) -> dict[str, Any]:
        per_recording = score(predictions.pooled(units), dataset.classes)
        return {**score(predictions, dataset.classes), "per_recording": per_recording}

    views = dataset.views(clips)
    sample_clips = clips[views.max(1)]
    logits = outputs.logits[0][views[:, 0]]
    if bundle.fuses:
        samples = multiview_samples(dataset, clips, outputs.vectors(bundle.senders()))
        logits = samples.fused(bundle.fuser(), samples.views)
    predictions = {FLEET: with_labels(logits, sample_clips, (unknown[views] | (views < 0)).all(1))}
    metrics = {"fleet": metrics_of(predictions[FLEET], table.passage[sample_clips]), "usvs": {}}
    for usv, name in enumerate(dataset.usvs):
        # Each network is served alone, so the gate tests it on the whole fleet's recordings.
        predictions[f"the network of {name}"] = with_labels(outputs.logits[usv], clips, unknown)
        if (recorded := dataset.recorded_by(usv, clips)).any():
            logits = outputs.logits[usv][torch.from_numpy(recorded)]
            usv_predictions = with_labels(logits, clips[recorded], unknown[recorded])
            metrics["usvs"][name] = metrics_of(usv_predictions, table.recording[clips[recorded]])
    view_clips = np.where(views < 0, -1, clips[views])
    hidden = outputs.hidden[0].numpy()[views.max(1)]
    return SplitScores(metrics, predictions, clips, sample_clips, view_clips, hidden)
