"""A run's waveforms and feature caches, with the noise that its recipe adds to the features."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import torch

from hydrofleet.data.feature_cache import FeatureCache, open_features
from hydrofleet.data.recording import Split
from hydrofleet.data.shards import read_clip, read_shard
from hydrofleet.features.noise import SYNTHETIC, AddedNoise
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import digest

_MAX_SEA_CLIPS = 256


def features_of(job: Job, split: Split = "train") -> FeatureCache:
    """Validation clips share the training clips' cache, and so their noise."""
    noise = job.recipe.noise
    snr = noise.test_snr if split == "test" else noise.train_snr
    added = None if snr is None else _added_noise(job, snr)
    return open_features(job.store, job.data.clips, job.recipe.front_end, added)


def read_waveforms(job: Job, clips: Iterable[int]) -> torch.Tensor:
    table = job.data.clips
    rows = [read_clip(job.store, table.shard[clip], int(table.row[clip])) for clip in clips]
    return torch.from_numpy(np.stack(rows))


def _added_noise(job: Job, snr: float) -> AddedNoise:
    @cache
    def sea_clips() -> torch.Tensor:
        shards = job.sea[:: 1 + len(job.sea) // _MAX_SEA_CLIPS]
        per_shard = _MAX_SEA_CLIPS // len(shards)
        clips = [torch.tensor(read_shard(job.store, shard)[:per_shard]) for shard in shards]
        return torch.cat(clips)

    def draw_sea_clip(generator: torch.Generator) -> torch.Tensor:
        return sea_clips()[int(torch.randint(len(sea_clips()), (), generator=generator))]

    kind = job.recipe.noise.kind
    source = draw_sea_clip if kind == "sea" else SYNTHETIC[kind]
    return AddedNoise(digest(kind, job.sea, job.recipe.seed), source, snr)
