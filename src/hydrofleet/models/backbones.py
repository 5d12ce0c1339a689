"""Backbones: DART, a compact network, or any of timm's."""

from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import Tensor, nn

from hydrofleet.models.compact import Compact
from hydrofleet.settings import Architecture, FrontEnd

if TYPE_CHECKING:
    from hydrofleet.models.dart import Dart
    from hydrofleet.models.timm_backbone import Timm

Backbone: TypeAlias = "Dart | Compact | Timm"


def make_backbone(settings: Architecture, front_end: FrontEnd) -> Backbone:
    """With random weights."""
    # timm takes seconds to import, which a step whose work is done already does without.
    from hydrofleet.models.dart import Dart
    from hydrofleet.models.timm_backbone import Timm

    name = settings.backbone
    own: dict[str, type[Dart | Compact]] = {"dart": Dart, "compact": Compact}
    backbone = own[name](settings, front_end.channels) if name in own else Timm(name, front_end)
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = channels_last(module.weight.data)
    return backbone


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)
