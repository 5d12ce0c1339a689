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
NAMES = {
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
        self.width: int = cast(int, self.model.head_hidden_size)
        if isinstance(self.model, VGG):
            # Its dense layers hold 120 M weights, for maps of 7 x 7 and no other size.
            self.model.set_submodule("pre_logits", nn.Identity())
            self.width = self.model.num_features

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def stages(self, images: Tensor) -> list[Tensor]:
        if not hasattr(self.model, "forward_intermediates"):
            raise UserError("timm gives no stages of this backbone. Set model.head to linear.")
        return self.model.forward_intermediates(images, intermediates_only=True)


def timm_name(name: str) -> str:
    name = NAMES.get(name, name)
    known = {*timm.list_models(), *timm.list_pretrained()}
    if name not in known:
        near = get_close_matches(name, [*BACKBONE_SETTINGS, *NAMES, *known], 1)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise UserError(
            f"No backbone {name!r}. {hint}Use {', '.join([*BACKBONE_SETTINGS, *NAMES])} or a timm "
            "model's name."
        )
    return name


def with_imagenet_weights(name: str, front_end: FrontEnd, file: Path | None) -> Timm:
    """From `file`, which `start.folder` supplied, or else from the model hub."""
    name = timm_name(name)
    source = timm.get_pretrained_cfg_value(name, "hf_hub_id")
    if not source:
        raise UserError(f"timm has no weights for {name}. Set start.weights to random or sonar.")
    if file:
        try:
            return Timm(name, front_end, imagenet=file)
        except (RuntimeError, SafetensorError):
            raise UserError(
                f"The {HUB_FILE} in start.folder does not hold the weights of {name}. "
                f"Get it from https://huggingface.co/{source}."
            ) from None
    log.info("getting the ImageNet weights of %s", source)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Timm(name, front_end, imagenet=True)
    except Exception as error:  # the hub's client has many kinds
        raise UserError(
            f"The starting weights could not be downloaded ({type(error).__name__}). Copy "
            f"{HUB_FILE} from https://huggingface.co/{source} into a folder and add "
            "--set start.folder=FOLDER, or use --recipe quick, which downloads nothing."
        ) from None
