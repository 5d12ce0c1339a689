"""Step 3: the backbone's starting weights, and pre-training on sonar images."""

import logging
from importlib.metadata import version
from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from torch import nn

from hydrofleet.bundle import Bundle
from hydrofleet.data.sonar import SonarImages
from hydrofleet.errors import UserError
from hydrofleet.formats import digest
from hydrofleet.models.backbones import Timm, make_backbone, timm_name
from hydrofleet.models.weights import load_weights, save_weights
from hydrofleet.progress import log
from hydrofleet.steps.job import WEIGHTS, Job
from hydrofleet.steps.learning import History
from hydrofleet.steps.supplies import HUB_FILE
from hydrofleet.training.examples import Learns


def pretrain(job: Job) -> str:
    """Returns the entry of the backbone's weights, or "" for random ones."""
    recipe = job.recipe
    with job.step("pretrain") as run:
        run.params(recipe.start.model_dump())
        start = _starting_weights(job)
        if not (job.sonar and recipe.start.sonar):
            why = "no sonar images" if recipe.start.sonar else "start.weights has no sonar"
            run.tags({"skipped": why})
            weights = recipe.start.weights.removesuffix("+sonar") if start else "random"
            log.info("skipped (%s), so training starts from weights: %s", why, weights)
            return start
        run.params(recipe.pretrain.model_dump())
        settings = recipe.model.of_backbone(recipe.front_end), recipe.pretrain.model_dump()
        entry = job.entry("backbones", job.sonar, settings, start)
        history, images = History(job, run, "the backbone"), job.store.path(job.sonar)
        history.learn("pre-training", entry, lambda: _pretraining(job, start, images))
        history.keep()
        return entry


def _pretraining(job: Job, start: str, images: Path) -> Learns:
    from hydrofleet.training.pretrain import SonarPretraining  # Lightning takes a second to import

    torch.manual_seed(job.recipe.seed)
    backbone = make_backbone(job.recipe.model, job.recipe.front_end.channels)
    if start:
        load_weights(backbone, job.weights(start))
    arrays = {name: torch.from_numpy(own) for name, own in vars(SonarImages.load(images)).items()}
    return SonarPretraining(backbone, recipe=job.recipe, **arrays)


def _starting_weights(job: Job) -> str:
    recipe = job.recipe
    if not (recipe.start.imagenet or recipe.start.version):
        return ""
    # Not named by our code's version, so that one download lasts.
    settings = recipe.model.of_backbone(recipe.front_end)
    entry = f"backbones/{digest(settings, job.start, version('timm'))}"
    if not job.store.has(entry):
        backbone = _imagenet(job) if recipe.start.imagenet else _earlier(job)
        with job.store.writing(entry) as folder:
            folder.mkdir()
            save_weights(backbone, folder / WEIGHTS)
    return entry


def _earlier(job: Job) -> nn.Module:
    bundle = Bundle.open(job.store.path(str(job.start)))
    return bundle.network(bundle.usv_named(None)).backbone


def _imagenet(job: Job) -> nn.Module:
    name, channels = timm_name(job.recipe.model.backbone), job.recipe.front_end.channels
    source = timm.get_pretrained_cfg_value(name, "hf_hub_id")
    if not source:
        raise UserError(f"timm has no weights for {name}. Set start.weights to random or sonar.")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if job.start:
        try:
            return Timm(name, channels, imagenet=job.store.path(job.start))
        except (RuntimeError, SafetensorError):
            raise UserError(
                f"The {HUB_FILE} in start.folder does not hold the weights of {name}. "
                f"Get it from https://huggingface.co/{source}."
            ) from None
    log.info("getting the ImageNet weights of %s", source)
    try:
        return Timm(name, channels, imagenet=True)
    except Exception as error:  # the hub's client has many kinds
        raise UserError(
            f"The starting weights could not be downloaded ({type(error).__name__}). Copy "
            f"{HUB_FILE} from https://huggingface.co/{source} into a folder and add "
            "--set start.folder=FOLDER, or use --recipe quick, which downloads nothing."
        ) from None
