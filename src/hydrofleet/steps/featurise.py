"""Step 2: TriFusion for the shards that the cache does not have yet."""

from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.hardware import choose_device
from hydrofleet.progress import log
from hydrofleet.steps.job import Job


def features_of(job: Job) -> FeatureCache:
    return FeatureCache(job.store, job.data.clips, job.recipe.front_end)


def featurise(job: Job) -> str:
    """Returns the cache's entry."""
    with job.step("featurise") as run:
        features, device = features_of(job), choose_device(job.recipe)
        computed = features.fill(device)
        cached = len(job.data.clips.row) - computed
        run.params({"device": device.type, **job.recipe.front_end.model_dump()})
        run.metrics({"clips_computed": computed, "clips_cached": cached})
        log.info("%d clips computed, %d from the cache", computed, cached)
        return features.name
