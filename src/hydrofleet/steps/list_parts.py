"""Between ingest and featurise: divide the shards among the tasks that will featurise them."""

from hydrofleet.config.modality import AUDIO
from hydrofleet.runs.job import Job

_MAX_PARTS = 64


def list_parts(job: Job) -> list[str]:
    """Each part, such as "2/8", has enough clips to be worth starting a task for."""
    clips = len(job.data.clips.shard) if job.recipe.front_end.modality is AUDIO else 0
    parts = min(_MAX_PARTS, 1 + clips // job.recipe.clips_per_task)
    return [f"{part + 1}/{parts}" for part in range(parts)]
