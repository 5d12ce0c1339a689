"""Step 2: features for the shards that the cache does not have yet."""

import numpy as np

from hydrofleet.models.hardware import choose_device
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.util.progress import log


def featurise(job: Job, part: int = 1, parts: int = 1) -> str:
    """Of one part of the shards. Returns the cache's entry."""
    with job.step("featurise" if parts == 1 else f"featurise {part}") as run:
        device, tested = choose_device(job.recipe), job.data.clips.split == "test"
        ours = np.unique(job.data.clips.shard, return_inverse=True)[1] % parts == part - 1
        computed = features_of(job).fill(np.flatnonzero(ours & ~tested), device)
        computed += features_of(job, "test").fill(np.flatnonzero(ours & tested), device)
        cached = max(0, int(ours.sum()) - computed)
        run.params({"device": device.type, **job.recipe.front_end.model_dump()})
        run.metrics({"clips_computed": computed, "clips_cached": cached})
        log.info("%d clips computed, %d from the cache", computed, cached)
        return features_of(job).name
