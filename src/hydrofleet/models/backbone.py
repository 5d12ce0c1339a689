"""Builds the backbone that the settings name, from `backbones/` or from timm."""

from functools import partial

import torch
from torch import Tensor, nn

from hydrofleet.config.settings import BACKBONE_SETTINGS, Architecture, FrontEnd
from hydrofleet.models.backbones import Backbone
from hydrofleet.util.plugins import load_plugin

_VECTOR_WIDTH = 16  # floats, with AVX-512


def make_backbone(settings: Architecture, front_end: FrontEnd) -> Backbone:
    """Build the backbone with random weights."""
    if (name := settings.backbone) in BACKBONE_SETTINGS:
        backbone_class = getattr(
            load_plugin("models.backbones", name), name.title().replace("_", "")
        )
        backbone = backbone_class(settings, front_end.channels)
    else:
        # timm takes seconds to import, which a step with a cached result can avoid.
        from hydrofleet.models.timm_backbone import Timm

        backbone = Timm(name, front_end)
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = channels_last(module.weight.data)
            _avoid_onednn_overrun(module)
    return backbone


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _avoid_onednn_overrun(convolution: nn.Conv2d) -> None:
    """Replace a narrow 1 x 1 convolution's stride with subsampling, which gives the same result.

    With fewer input channels than a CPU's vector holds, oneDNN's backward pass writes out of
    bounds, and hangs or gives wrong gradients (uxlfoundation/oneDNN#6035).
    """
    narrow = convolution.in_channels // convolution.groups < _VECTOR_WIDTH
    if narrow and convolution.kernel_size == (1, 1) and convolution.stride != (1, 1):
        convolution.register_forward_pre_hook(partial(_subsample, convolution.stride))
        convolution.stride = 1, 1


def _subsample(stride: tuple[int, ...], _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return channels_last(inputs[0][..., :: stride[0], :: stride[1]])
