"""Step 2: compute features for the shards that the cache does not have yet."""

import numpy as np

from hydrofleet.models.hardware import choose_device
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.util.progress import log


def featurise(job: Job, part: int = 1, parts: int = 1) -> str:
    """Featurises one part of the shards, and returns the cache's entry."""
    with job.step("featurise" if parts == 1 else f"featurise {part}") as run:
        device, is_test = choose_device(job.recipe), job.data.clips.split == "test"
        _, shard_numbers = np.unique(job.data.clips.shard, return_inverse=True)
        in_part = shard_numbers % parts == part - 1
        computed = features_of(job).fill(np.flatnonzero(in_part & ~is_test), device)
        computed += features_of(job, "test").fill(np.flatnonzero(in_part & is_test), device)
        cached = max(0, int(in_part.sum()) - computed)
        run.params({"device": device.type, **job.recipe.front_end.model_dump()})
        run.metrics({"clips_computed": computed, "clips_cached": cached})
        log.info("%d clips computed, %d from the cache", computed, cached)
        return features_of(job).name
