"""A shallow residual network that keeps the detail of small images, and trains on a CPU."""

from itertools import accumulate, pairwise

from torch import Tensor, nn

from hydrofleet.config.settings import Architecture
from hydrofleet.models.backbones import Backbone


class Compact(nn.Sequential, Backbone):
    def __init__(self, settings: Architecture, channels: int) -> None:
        first, *_, self.width = settings.widths
        stem = nn.Sequential(_convolution(channels, first), *_activation(first))
        super().__init__(stem, *(_Stage(*own) for own in pairwise(settings.widths)))

    def forward(self, images: Tensor) -> Tensor:
        return self.stages(images)[-1].mean((2, 3))

    def stages(self, images: Tensor) -> list[Tensor]:
        return list(accumulate(self, lambda maps, stage: stage(maps), initial=images))[1:]


class _Stage(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.halve = nn.Sequential(
            _convolution(before, after), nn.MaxPool2d(2), *_activation(after)
        )
        self.body = nn.Sequential(_convolution(after, after), *_activation(after))

    def forward(self, maps: Tensor) -> Tensor:
        halved = self.halve(maps)
        return halved + self.body(halved)


def _convolution(before: int, after: int) -> nn.Module:
    return nn.Conv2d(before, after, 3, padding=1, bias=False)


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
