"""Backbones: DART, or any of timm's."""

from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import Tensor, nn

from hydrofleet.settings import Architecture

if TYPE_CHECKING:
    from hydrofleet.models.dart import Dart
    from hydrofleet.models.timm_backbone import Timm

Backbone: TypeAlias = "Dart | Timm"


def make_backbone(settings: Architecture, channels: int) -> Backbone:
    """With random weights."""
    # timm takes seconds to import, which a step whose work is done already does without.
    from hydrofleet.models.dart import Dart
    from hydrofleet.models.timm_backbone import Timm

    name = settings.backbone
    backbone = Dart(settings, channels) if name == "dart" else Timm(name, channels)
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = channels_last(module.weight.data)
    return backbone


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)
