"""Any of timm's models as a backbone."""

import logging
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import timm
from safetensors import SafetensorError
from timm.models.vgg import VGG
from torch import Tensor, nn

from hydrofleet.config.settings import BACKBONE_SETTINGS, HUB_FILE, FrontEnd
from hydrofleet.errors import UserError
from hydrofleet.models.backbones import Backbone
from hydrofleet.util.progress import log

# The papers' baselines. Any other name goes to timm as it is.
_BASELINES = {
    "resnet": "resnet18",
    "vit": "vit_base_patch16_224",
    "densenet": "densenet121",
    "efficientnet": "efficientnet_b0",
    "vgg16": "vgg16_bn",  # without batch norm it hardly trains from random weights
}


class Timm(Backbone):
    """A timm model without its classifier. `imagenet` is its weights' file, or True to download."""

    def __init__(self, name: str, front_end: FrontEnd, *, imagenet: bool | Path = False) -> None:
        super().__init__()
        name = timm_name(name)
        fixed_size = timm.get_pretrained_cfg_value(name, "fixed_input_size")
        self.model: Any = timm.create_model(
            name,
            pretrained=bool(imagenet),
            pretrained_cfg_overlay={"file": str(imagenet)} if isinstance(imagenet, Path) else None,
            num_classes=0,
            in_chans=front_end.channels,
            img_size=front_end.size if fixed_size else None,
        )
        self.width = cast(int, self.model.head_hidden_size)
        if isinstance(self.model, VGG):
            # VGG's dense layers hold 120 M weights, and accept only 7 x 7 maps.
            self.model.set_submodule("pre_logits", nn.Identity())
            self.width = self.model.num_features

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def stages(self, images: Tensor) -> list[Tensor]:
        if not hasattr(self.model, "forward_intermediates"):
            raise UserError("timm cannot return this backbone's stages. Set model.head to linear.")
        return self.model.forward_intermediates(images, intermediates_only=True)


def timm_name(name: str) -> str:
    name = _BASELINES.get(name, name)
    timm_models = {*timm.list_models(), *timm.list_pretrained()}
    if name not in timm_models:
        short_names = [*BACKBONE_SETTINGS, *_BASELINES]
        similar = get_close_matches(name, [*short_names, *timm_models], 1)
        hint = f"Did you mean {similar[0]}? " if similar else ""
        choices = f"{', '.join(short_names)} or a timm model's name"
        raise UserError(f"No backbone {name!r}. {hint}Use {choices}.")
    return name


def with_imagenet_weights(name: str, front_end: FrontEnd, file: Path | None) -> Timm:
    """Load the weights from `file`, which is in `start.folder`, or else from the model hub."""
    name = timm_name(name)
    repository = timm.get_pretrained_cfg_value(name, "hf_hub_id")
    if not repository:
        raise UserError(f"timm has no weights for {name}. Set start.weights to random or sonar.")
    if file:
        try:
            return Timm(name, front_end, imagenet=file)
        except (RuntimeError, SafetensorError):
            raise UserError(
                f"The {HUB_FILE} in start.folder does not hold the weights of {name}. "
                f"Get it from https://huggingface.co/{repository}."
            ) from None
    log.info("getting the ImageNet weights of %s", repository)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Timm(name, front_end, imagenet=True)
    except Exception as error:  # the hub's client raises many types
        raise UserError(
            f"The starting weights could not be downloaded ({type(error).__name__}). Copy "
            f"{HUB_FILE} from https://huggingface.co/{repository} into a folder and add "
            "--set start.folder=FOLDER, or use --recipe quick, which downloads nothing."
        ) from None
