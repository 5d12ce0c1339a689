"""Drift in the pipeline: each USV's usual levels, and how far its new audio has drifted."""

from dataclasses import asdict
from math import ceil
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.metadata import Levels
from hydrofleet.config.recipe import with_settings
from hydrofleet.data.dataset import Indices
from hydrofleet.errors import StorageError, UserError
from hydrofleet.features.profile import band_levels
from hydrofleet.inference.drift import RECENT_WINDOWS, DriftMonitor, usual_levels
from hydrofleet.models.hardware import choose_device
from hydrofleet.registry.versions import CHAMPION, aliased_versions
from hydrofleet.runs.earlier_versions import is_new_to, open_version
from hydrofleet.runs.features import features_of, read_waveforms
from hydrofleet.runs.job import Job
from hydrofleet.util.names import normalise_name
from hydrofleet.util.progress import log

_USUAL_CLIPS = 400
_FETCHED_CLIPS = 3_000  # limits the shards that a pod must download to sample those clips


def usual_levels_of(job: Job) -> list[Levels]:
    """Each USV's band levels in the training split. A USV with no recordings gets the fleet's."""
    if not job.recipe.front_end.modality.has_profile:
        return []
    data, training = job.data, job.data.training()
    levels, cache = [], {}
    for usv in range(len(data.usvs)):
        recorded = data.recorded_by(usv, training)
        clips = training[recorded] if recorded.any() else training
        shards = np.unique(data.clips.shard[clips])[:: ceil(len(clips) / _FETCHED_CLIPS)]
        clips = clips[np.isin(data.clips.shard[clips], shards)]
        clips = clips[:: ceil(len(clips) / _USUAL_CLIPS)]
        if (key := clips.tobytes()) not in cache:
            cache[key] = usual_levels(_levels(job, clips, features_of(job).profiles(clips)))
        levels.append(cache[key])
    return levels


def drift_since_champion(job: Job) -> list[dict[str, Any]]:
    """The drift of each of the champion's USVs, on its latest clips that are new to that model."""
    champion = aliased_versions(job.store).get(CHAMPION)
    if not (champion and job.recipe.front_end.modality.has_profile):
        return []
    try:
        bundle = open_version(job, champion)
        novelty = bundle.novelty()
    except StorageError:
        raise
    except UserError:  # The gate reports this.
        return []
    data, new_clips = job.data, np.flatnonzero(is_new_to(bundle, job))
    # The champion's limits hold only for profiles in the champion's band.
    band = {f"front_end.{name}": hertz for name, hertz in bundle.metadata.front_end.band.items()}
    job = job.model_copy(update={"recipe": with_settings(job.recipe, band)})
    usvs = map(normalise_name, bundle.metadata.usvs)
    usual = dict(zip(usvs, bundle.metadata.levels, strict=False))
    rows = []
    for usv, name in enumerate(data.usvs):
        clips = new_clips[data.recorded_by(usv, new_clips)][-RECENT_WINDOWS:]
        if novelty and len(clips) and normalise_name(name) in usual:
            profiles, monitor = _profiles(job, clips), DriftMonitor(usual[normalise_name(name)])
            scores = novelty(profiles).tolist()
            for score, levels in zip(scores, _levels(job, clips, profiles), strict=True):
                monitor.add(score, levels)
            drift = monitor.drift()
            row = {"usv": name, "champion": champion.number, "drifted": drift.beyond_limits}
            rows.append(row | asdict(drift))
            if drift.beyond_limits:
                log.info("the new audio of %s has drifted from the champion's training set", name)
    return rows


def _profiles(job: Job, clips: Indices) -> torch.Tensor:
    """The clips' profiles, in order. Test clips may have other noise, and so another cache."""
    is_test = job.data.clips.split[clips] == "test"
    parts = []
    for features, mask in (features_of(job), ~is_test), (features_of(job, "test"), is_test):
        features.fill(clips[mask], choose_device(job.recipe))
        parts.append(features.profiles(clips[mask]))
    return torch.cat(parts)[np.argsort(np.argsort(is_test, kind="stable"))]


def _levels(job: Job, clips: Indices, profiles: torch.Tensor) -> NDArray[np.float32]:
    batches = np.array_split(np.arange(len(clips)), 1 + len(clips) // 16)
    levels = [band_levels(read_waveforms(job, clips[batch]), profiles[batch]) for batch in batches]
    return torch.cat(levels).numpy()
