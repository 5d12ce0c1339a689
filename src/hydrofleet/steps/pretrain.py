"""Step 3: get the backbone's starting weights, and pre-train it on sonar images."""

from importlib.metadata import version
from pathlib import Path

import torch
from torch import nn

from hydrofleet.bundle.loading import Bundle
from hydrofleet.data.sonar import SonarImages
from hydrofleet.models.backbone import make_backbone
from hydrofleet.models.weights import load_weights, save_weights
from hydrofleet.runs.history import History
from hydrofleet.runs.job import WEIGHTS, Job
from hydrofleet.storage.formats import digest
from hydrofleet.training.examples import Trainer
from hydrofleet.util.progress import log


def pretrain(job: Job) -> str:
    """Returns the entry of the backbone's weights, or "" for random ones."""
    recipe = job.recipe
    with job.step("pretrain") as run:
        run.params(recipe.start.model_dump())
        start = _starting_weights(job)
        if not (job.sonar and recipe.start.sonar):
            reason = "no sonar images" if recipe.start.sonar else "start.weights has no sonar"
            run.tags({"skipped": reason})
            weights = recipe.start.weights.removesuffix("+sonar") if start else "random"
            log.info("skipped (%s), so training starts from weights: %s", reason, weights)
            return start
        run.params(recipe.pretrain.model_dump())
        settings = recipe.model.of_backbone(recipe.front_end), recipe.pretrain.model_dump()
        entry = job.entry("backbones", job.sonar, settings, start)
        history, images = History(job, run, job.title("the backbone")), job.store.path(job.sonar)
        history.run_stage("pre-training", entry, lambda job: _pretraining(job, start, images))
        history.save()
        return entry


def _pretraining(job: Job, start: str, images: Path) -> Trainer:
    from hydrofleet.training.pretrain import SonarPretraining  # Lightning takes a second to import

    torch.manual_seed(job.recipe.seed)
    backbone = make_backbone(job.recipe.model, job.recipe.front_end)
    if start:
        load_weights(backbone, job.weights(start))
    sonar = SonarImages.load(images)
    pixels, labels, held_out = map(torch.from_numpy, (sonar.pixels, sonar.labels, sonar.held_out))
    return SonarPretraining(backbone, pixels, labels, held_out, job.recipe)


def _starting_weights(job: Job) -> str:
    recipe = job.recipe
    if not (recipe.start.imagenet or recipe.start.version):
        return ""
    # The name leaves out the code hash, so that a change of code needs no new download.
    settings = recipe.model.of_backbone(recipe.front_end)
    entry = f"backbones/{digest(settings, job.start, version('timm'))}"
    if not job.store.has(entry):
        backbone = _imagenet_backbone(job) if recipe.start.imagenet else _earlier_backbone(job)
        with job.store.writing(entry) as folder:
            folder.mkdir()
            save_weights(backbone, folder / WEIGHTS)
    return entry


def _earlier_backbone(job: Job) -> nn.Module:
    bundle = Bundle.open(job.store.path(str(job.start)))
    metadata, wanted = bundle.metadata, job.recipe.model.of_backbone(job.recipe.front_end)
    models = (metadata.models[number] for number in metadata.networks)
    usv = [model.of_backbone(metadata.front_end) for model in models].index(wanted)
    return bundle.network(metadata.usvs[usv]).backbone


def _imagenet_backbone(job: Job) -> nn.Module:
    from hydrofleet.models.timm_backbone import with_imagenet_weights  # slow to import

    file = job.store.path(job.start) if job.start else None
    return with_imagenet_weights(job.recipe.model.backbone, job.recipe.front_end, file)
