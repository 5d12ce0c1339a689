"""A shallow residual network that keeps the detail of small images, and trains on a CPU."""

from itertools import accumulate, pairwise

from torch import Tensor, nn

from hydrofleet.config.settings import Architecture
from hydrofleet.models.backbones import Backbone


class Compact(nn.Sequential, Backbone):
    def __init__(self, settings: Architecture, channels: int) -> None:
        first, *_, self.width = settings.widths
        stem = nn.Sequential(_convolution(channels, first), *_activation(first))
        super().__init__(stem, *(_Stage(*widths) for widths in pairwise(settings.widths)))

    def forward(self, images: Tensor) -> Tensor:
        return self.stages(images)[-1].mean((2, 3))

    def stages(self, images: Tensor) -> list[Tensor]:
        return list(accumulate(self, lambda maps, stage: stage(maps), initial=images))[1:]


class _Stage(nn.Module):
    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.halve = nn.Sequential(
            _convolution(in_width, out_width), nn.MaxPool2d(2), *_activation(out_width)
        )
        self.body = nn.Sequential(_convolution(out_width, out_width), *_activation(out_width))

    def forward(self, maps: Tensor) -> Tensor:
        halved = self.halve(maps)
        return halved + self.body(halved)


def _convolution(in_width: int, out_width: int) -> nn.Module:
    return nn.Conv2d(in_width, out_width, 3, padding=1, bias=False)


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
