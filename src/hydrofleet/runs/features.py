"""A run's feature caches, with the noise that its recipe adds."""

from functools import cache

import torch

from hydrofleet.data.feature_cache import FeatureCache, open_features
from hydrofleet.data.recording import Split
from hydrofleet.data.shards import read_shard
from hydrofleet.features.noise import SYNTHETIC, AddedNoise
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import digest

_MAX_SEA_CLIPS = 256


def features_of(job: Job, side: Split = "train") -> FeatureCache:
    """Validation clips get the training side's noise, as they stand in for it."""
    noise = job.recipe.noise
    snr = noise.test_snr if side == "test" else noise.train_snr
    added = None if snr is None else _noise(job, snr)
    return open_features(job.store, job.data.clips, job.recipe.front_end, added)


def _noise(job: Job, snr: float) -> AddedNoise:
    @cache
    def sea_clips() -> torch.Tensor:
        shards = job.sea[:: 1 + len(job.sea) // _MAX_SEA_CLIPS]
        each = _MAX_SEA_CLIPS // len(shards)
        return torch.cat([torch.tensor(read_shard(job.store, own)[:each]) for own in shards])

    def sea(generator: torch.Generator) -> torch.Tensor:
        return sea_clips()[int(torch.randint(len(sea_clips()), (), generator=generator))]

    kind = job.recipe.noise.kind
    source = sea if kind == "sea" else SYNTHETIC[kind]
    return AddedNoise(digest(kind, job.sea, job.recipe.seed), source, snr)
