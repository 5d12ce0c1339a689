"""Drift in the pipeline: what is usual for each USV, and what is new to the champion."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.metadata import Levels
from hydrofleet.config.recipe import with_settings
from hydrofleet.data.dataset import Indices
from hydrofleet.data.shards import read_clip
from hydrofleet.errors import StorageError, UserError
from hydrofleet.features.profile import band_levels
from hydrofleet.inference.drift import RECENT_WINDOWS, DriftMonitor, usual_levels
from hydrofleet.models.hardware import choose_device
from hydrofleet.registry.versions import CHAMPION, aliased_versions
from hydrofleet.runs.earlier_versions import is_new_to, open_version
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.util.names import normalise_name
from hydrofleet.util.progress import log

_USUAL_CLIPS = 400
_FETCHED_CLIPS = 3_000  # in the shards that those come from, which a pod must download


def usual_levels_of(job: Job) -> list[Levels]:
    """A USV with no recordings of its own gets the fleet's."""
    if not job.recipe.front_end.modality.has_profile:
        return []
    data, found = job.data, []
    training, usual = data.training(), {}
    for usv in range(len(data.usvs)):
        heard = data.recorded_by(usv, training)
        clips = training[heard] if heard.any() else training
        shards = np.unique(data.clips.shard[clips])[:: -(-len(clips) // _FETCHED_CLIPS)]
        clips = clips[np.isin(data.clips.shard[clips], shards)]
        clips = clips[:: -(-len(clips) // _USUAL_CLIPS)]
        if (key := clips.tobytes()) not in usual:
            usual[key] = usual_levels(_levels(job, clips, features_of(job).profiles(clips)))
        found.append(usual[key])
    return found


def drift_since_champion(job: Job) -> list[dict[str, Any]]:
    """For each of the champion's USVs, on its latest clips that the champion's run lacked."""
    champion = aliased_versions(job.store).get(CHAMPION)
    if not (champion and job.recipe.front_end.modality.has_profile):
        return []
    try:
        bundle = open_version(job, champion)
        novelty = bundle.novelty()
    except StorageError:
        raise
    except UserError:  # which the gate reports
        return []
    data, new = job.data, np.flatnonzero(is_new_to(bundle, job))
    # The champion's limits are for profiles of its own band.
    band = {f"front_end.{name}": hertz for name, hertz in bundle.metadata.front_end.band.items()}
    job = job.model_copy(update={"recipe": with_settings(job.recipe, band)})
    usual = dict(
        zip(map(normalise_name, bundle.metadata.usvs), bundle.metadata.levels, strict=False)
    )
    found = []
    for usv, name in enumerate(data.usvs):
        clips = new[data.recorded_by(usv, new)][-RECENT_WINDOWS:]
        if novelty and len(clips) and normalise_name(name) in usual:
            profiles, recent = _profiles(job, clips), DriftMonitor(usual[normalise_name(name)])
            for own in zip(novelty(profiles).tolist(), _levels(job, clips, profiles), strict=True):
                recent.add(*own)
            drift = recent.drift()
            about = {"usv": name, "champion": champion.number, "drifted": drift.beyond_limits}
            found.append(about | asdict(drift))
            if drift.beyond_limits:
                log.info("the new audio of %s has drifted from the champion's training set", name)
    return found


def _profiles(job: Job, clips: Indices) -> torch.Tensor:
    tested = job.data.clips.split[clips] == "test"
    parts = []
    for features, chosen in (features_of(job), ~tested), (features_of(job, "test"), tested):
        features.fill(clips[chosen], choose_device(job.recipe))
        parts.append(features.profiles(clips[chosen]))
    return torch.cat(parts)[np.argsort(np.argsort(tested, kind="stable"))]


def _levels(job: Job, clips: Indices, profiles: torch.Tensor) -> NDArray[np.float32]:
    table, levels = job.data.clips, []
    for places in np.array_split(np.arange(len(clips)), 1 + len(clips) // 16):
        rows = [
            read_clip(job.store, table.shard[own], int(table.row[own])) for own in clips[places]
        ]
        levels.append(band_levels(torch.from_numpy(np.stack(rows)), profiles[places]))
    return torch.cat(levels).numpy()
