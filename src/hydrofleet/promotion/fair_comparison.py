"""Running an earlier champion on this run's validation clips, and choosing the fair ones."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.config.settings import FrontEnd
from hydrofleet.data.cues import BAND_EDGES
from hydrofleet.data.feature_cache import open_features
from hydrofleet.errors import UserError
from hydrofleet.evaluation.metrics import Ints
from hydrofleet.evaluation.scoring import multiview_samples
from hydrofleet.fusion.baselines import average_vote
from hydrofleet.fusion.network_outputs import MultiViewSamples, NetworkOutputs
from hydrofleet.inference.embeddings import infer_clips
from hydrofleet.models.hardware import choose_device
from hydrofleet.promotion.renamed_classes import NO_CLASS, current_classes
from hydrofleet.registry.versions import Version
from hydrofleet.runs.earlier_versions import is_new_to, open_version
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import GROUP_KEYS, Job
from hydrofleet.storage.formats import read_json
from hydrofleet.util.names import normalise_name


@dataclass(frozen=True)
class PredictedClasses:
    """A model's predictions on the validation split, as this run's class numbers."""

    fleet: Ints  # for each multi-view sample
    usvs: list[Ints]  # for each of this run's USVs, for each clip


def open_champion(job: Job, version: Version) -> tuple[Bundle, list[int]]:
    """The version's bundle, and this run's number for each of that bundle's classes."""
    champion = open_version(job, version)
    if champion.metadata.front_end.modality is not job.recipe.front_end.modality:
        raise UserError("One is for images and the other for audio.")
    return champion, current_classes(champion, job.data, job.store)


def fair_clips(job: Job, champion: Bundle, classes: list[int]) -> NDArray[np.bool_]:
    """Mark the validation clips of the champion's `classes`, in groups that it did not train on.

    Finding none is an error, unless the champion's split has turned out to leak.
    """
    data, ledger = job.data, read_json(champion.folder / LEDGER)["sides"]
    groups = read_json(job.store.path(job.dataset) / GROUP_KEYS)["groups"]
    splits_of = {int(group): set(map(ledger.get, keys)) - {None} for group, keys in groups.items()}
    held_out = [group for group, splits in splits_of.items() if "train" not in splits]
    clips = data.labelled("val")
    fair = np.isin(data.clips.group[clips], held_out) & np.isin(data.clips.label[clips], classes)
    if fair[data.views(clips).max(1)].any():
        return fair
    if any(len(splits) > 1 for splits in splits_of.values()):
        return np.zeros_like(fair)
    raise UserError("That version trained on these validation groups.")


def predict_classes(job: Job, bundle: Bundle, classes: list[int]) -> PredictedClasses:
    """`classes` has this run's number for each of the bundle's classes.

    A USV that the bundle lacks uses the bundle's first network, and the fleet then votes.
    """
    data, clips = job.data, job.data.labelled("val")
    outputs = _infer_validation(job, bundle, classes)
    usv_numbers = {normalise_name(name): usv for usv, name in enumerate(bundle.metadata.usvs)}
    bundle_usvs = [usv_numbers.get(normalise_name(name), 0) for name in data.usvs]
    usv_logits = [outputs.logits[usv] for usv in bundle_usvs]
    samples = multiview_samples(data, clips, usv_logits)
    if bundle.fuses and usv_numbers.keys() >= set(map(normalise_name, data.usvs)):
        views = torch.full((len(samples.views), len(bundle.metadata.usvs)), -1)
        views[:, bundle_usvs] = samples.views
        sent = MultiViewSamples(outputs.vectors(bundle.senders()), views, samples.labels)
        fleet_logits = sent.fused(bundle.fuser(), views)
    else:
        fleet_logits = samples.fused(average_vote, samples.views)
    fleet, *usvs = (
        np.array(classes)[logits.argmax(1).numpy()] for logits in (fleet_logits, *usv_logits)
    )
    return PredictedClasses(fleet, usvs)


def _infer_validation(job: Job, bundle: Bundle, classes: list[int]) -> NetworkOutputs:
    # The promote step has no GPU, and may have to run the gate again.
    recipe = job.recipe.model_copy(update={"device": job.recipe.device.replace("cuda", "auto")})
    front_end, device = fair_front_end(job, bundle, classes), choose_device(recipe)
    features = open_features(job.store, job.data.clips, front_end, features_of(job).noise)
    clips = job.data.labelled("val")
    features.fill(clips, device)
    return infer_clips(bundle.networks(), features, clips, device)


def fair_front_end(job: Job, bundle: Bundle, classes: list[int]) -> FrontEnd:
    """The bundle's front end, limited to this run's band if bandwidth predicts any of `classes`."""
    front_end, data = bundle.metadata.front_end, job.data
    cued_classes = [cue["label"] for cue in job.summary["cues"] if cue["trait"] in BAND_EDGES]
    if not any(data.classes.index(name) in classes for name in cued_classes):
        return front_end
    # If most of a class's recordings are new, the cue may have come with them.
    is_new, labels = is_new_to(bundle, job), data.clips.label
    if any(is_new[labels == label].mean() > 0.5 for label in set(classes) - {NO_CLASS}):
        return front_end
    limits = {name: hertz for name, hertz in job.recipe.front_end.band.items() if hertz}
    return front_end.model_copy(update=limits)
