"""Step 3: pre-train DART on sonar images."""

import torch

from hydrofleet.data.sonar import SonarImages
from hydrofleet.progress import log
from hydrofleet.steps.job import Job
from hydrofleet.steps.learning import learn
from hydrofleet.training.pretrain import SonarPretraining


def pretrain(job: Job) -> str:
    """Returns the entry of the backbone's weights, or "" without images."""
    with job.step("pretrain") as run:
        if job.sonar is None:
            run.tags({"skipped": "no sonar images"})
            log.info("skipped: no sonar images (--sonar), so training starts from random weights")
            return ""
        path, recipe = job.store.path(job.sonar), job.recipe

        def learner() -> SonarPretraining:
            arrays = vars(SonarImages.load(path))
            return SonarPretraining(
                recipe=recipe, **{k: torch.from_numpy(v) for k, v in arrays.items()}
            )

        run.params(recipe.pretrain.model_dump())
        entry = job.entry(
            "backbones", job.sonar, recipe.model.model_dump(), recipe.pretrain.model_dump()
        )
        learn(job, run, entry, learner)
        return entry
