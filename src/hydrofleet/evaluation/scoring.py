"""Scoring a bundle on one side of a data set: each USV on what it heard, and the fleet."""

from dataclasses import dataclass
from typing import Any

import torch

from hydrofleet.bundle import Bundle
from hydrofleet.data.dataset import Dataset
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.data.recording import Side
from hydrofleet.evaluation.chance import ChanceTest, against_chance
from hydrofleet.evaluation.metrics import Answers, Ints, score
from hydrofleet.fusion.fleet import fleet_logits, hear


@dataclass(frozen=True)
class SideScores:
    """`metrics` holds scores per clip, with those per recording under "per_recording"."""

    metrics: dict[str, Any]
    answers: dict[str, Answers]

    def against_chance(self) -> dict[str, ChanceTest]:
        return {name: against_chance(answers) for name, answers in self.answers.items()}


def score_side(
    bundle: Bundle, dataset: Dataset, features: FeatureCache, side: Side, device: torch.device
) -> SideScores:
    clips, table = dataset.labelled(side), dataset.clips
    hearing = hear(bundle.networks(), features.batches(clips), device)

    def answered(logits: torch.Tensor, about: Ints) -> Answers:
        return Answers(logits.double().softmax(-1).numpy(), table.label[about], table.group[about])

    def scored(answers: Answers, units: Ints) -> dict[str, Any]:
        per_recording = score(answers.pooled(units), dataset.classes)
        return {**score(answers, dataset.classes), "per_recording": per_recording}

    views = dataset.views(clips)
    moments = clips[views.max(1)]
    logits = fleet_logits(hearing, torch.from_numpy(views), bundle.head(), bundle.card.fusion)
    answers = {"the fleet": answered(logits, moments)}
    metrics = {"fleet": scored(answers["the fleet"], table.passage[moments]), "usvs": {}}
    for usv, name in enumerate(dataset.usvs):
        # Each network is served alone, so the gate tries it on the whole fleet's recordings.
        answers[f"the network of {name}"] = answered(hearing.logits[usv], clips)
        if (heard := dataset.heard_by(usv, clips)).any():
            own = answered(hearing.logits[usv, torch.from_numpy(heard)], clips[heard])
            metrics["usvs"][name] = scored(own, table.recording[clips[heard]])
    return SideScores(metrics, answers)
