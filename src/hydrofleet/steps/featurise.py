"""Step 2: features for the shards that the cache does not have yet."""

from functools import cache

import numpy as np
import torch

from hydrofleet.data.feature_cache import FeatureCache, open_features
from hydrofleet.data.recording import Side
from hydrofleet.data.shards import read_shard
from hydrofleet.features.noise import SYNTHETIC, AddedNoise
from hydrofleet.formats import digest
from hydrofleet.hardware import choose_device
from hydrofleet.progress import log
from hydrofleet.steps.job import Job

_MAX_SEA_CLIPS = 256


def features_of(job: Job, side: Side = "train") -> FeatureCache:
    """Validation clips get the training side's noise, as they stand in for it."""
    noise = job.recipe.noise
    snr = noise.test_snr if side == "test" else noise.train_snr
    added = None if snr is None else _noise(job, snr)
    return open_features(job.store, job.data.clips, job.recipe.front_end, added)


def featurise(job: Job, part: int = 1, parts: int = 1) -> str:
    """Of one part of the shards. Returns the cache's entry."""
    with job.step("featurise" if parts == 1 else f"featurise {part}") as run:
        device, tested = choose_device(job.recipe), job.data.clips.side == "test"
        ours = np.unique(job.data.clips.shard, return_inverse=True)[1] % parts == part - 1
        computed = features_of(job).fill(np.flatnonzero(ours & ~tested), device)
        computed += features_of(job, "test").fill(np.flatnonzero(ours & tested), device)
        cached = max(0, int(ours.sum()) - computed)
        run.params({"device": device.type, **job.recipe.front_end.model_dump()})
        run.metrics({"clips_computed": computed, "clips_cached": cached})
        log.info("%d clips computed, %d from the cache", computed, cached)
        return features_of(job).name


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
