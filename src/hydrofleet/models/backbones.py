"""Backbones: DART, or any of timm's."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from hydrofleet.errors import UserError
from hydrofleet.models.dart import Dart
from hydrofleet.settings import BANDS, FRAMES, Architecture

# The paper's baselines. Any other name goes to timm as it is.
NAMES = {
    "resnet": "resnet18",
    "vit": "vit_base_patch16_224",
    "densenet": "densenet121",
    "efficientnet": "efficientnet_b0",
}


class Timm(nn.Module):
    """A timm model without its classifier. `imagenet` is its weights' file, or True to download."""

    def __init__(self, name: str, channels: int, *, imagenet: bool | Path = False) -> None:
        super().__init__()
        name = timm_name(name)
        fixed_size = timm.get_pretrained_cfg_value(name, "fixed_input_size")
        self.model: Any = timm.create_model(
            name,
            pretrained=bool(imagenet),
            pretrained_cfg_overlay={"file": str(imagenet)} if isinstance(imagenet, Path) else None,
            num_classes=0,
            in_chans=channels,
            img_size=(BANDS, FRAMES) if fixed_size else None,
        )
        self.width: int = cast(int, self.model.head_hidden_size)

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)

    def stages(self, images: Tensor) -> list[Tensor]:
        if not hasattr(self.model, "forward_intermediates"):
            raise UserError("timm gives no stages of this backbone. Set model.head to linear.")
        return self.model.forward_intermediates(images, intermediates_only=True)


Backbone = Dart | Timm


def make_backbone(settings: Architecture, channels: int) -> Backbone:
    """With random weights."""
    name = settings.backbone
    backbone = Dart(settings, channels) if name == "dart" else Timm(name, channels)
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = channels_last(module.weight.data)
    return backbone


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def timm_name(name: str) -> str:
    name = NAMES.get(name, name)
    known = {*timm.list_models(), *timm.list_pretrained()}
    if name not in known:
        near = get_close_matches(name, ["dart", *NAMES, *known], 1)
        hint = f"Did you mean {near[0]}? " if near else ""
        raise UserError(
            f"No backbone {name!r}. {hint}Use dart, {', '.join(NAMES)} or a timm model's name."
        )
    return name
