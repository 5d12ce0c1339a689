"""DART (DART-MT, section 3.2): ResNeXt18, CBAM, then encoder blocks of XCA and LPI."""

from itertools import accumulate

from timm.layers.cbam import CbamModule
from timm.layers.mlp import Mlp
from timm.models.xcit import LPI, XCA
from torch import Tensor, nn

from hydrofleet.config.settings import Architecture
from hydrofleet.models.backbones import Backbone


class Dart(Backbone):
    """The DART backbone. Its CBAM is DART-MT's equations 1 to 4."""

    def __init__(self, settings: Architecture, channels: int) -> None:
        super().__init__()
        self.width = settings.widths[-1]
        self.resnext = (_resnext18 if settings.resnext else _patches)(settings, channels)
        self.cbam = CbamModule(self.width) if settings.cbam else nn.Identity()
        self.encoder = nn.ModuleList(
            EncoderBlock(self.width, settings.heads, settings.mlp_ratio)
            for _ in range(settings.depth)
        )
        self.norm = nn.LayerNorm(self.width)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.cbam(self.resnext(images))
        tokens = maps.flatten(2).transpose(1, 2)
        for block in self.encoder:
            tokens = block(tokens, *maps.shape[2:])
        return self.norm(tokens.mean(1))

    def stages(self, images: Tensor) -> list[Tensor]:
        return list(accumulate(self.resnext, lambda maps, stage: stage(maps), initial=images))[1:]


class EncoderBlock(nn.Module):
    """DART-MT's equations 5 and 6, plus a skip round the MLP and LPI so that deep stacks train."""

    def __init__(self, width: int, heads: int, mlp_ratio: float) -> None:
        super().__init__()
        self.attention = XCA(width, num_heads=heads, qkv_bias=True)
        self.norm = nn.LayerNorm(width)
        self.mlp = Mlp(width, max(1, round(mlp_ratio * width)))
        self.lpi = LPI(width)

    def forward(self, tokens: Tensor, height: int, width: int) -> Tensor:
        tokens = tokens + self.attention(tokens)
        normed = self.norm(tokens)
        return tokens + self.mlp(normed) + self.lpi(normed, height, width)


class ResNeXtBlock(nn.Module):
    """Two grouped 3 x 3 convolutions and a skip connection (DART-MT, table 1)."""

    def __init__(self, in_width: int, out_width: int, *, stride: int, groups: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_convolution(in_width, out_width, 3, stride, groups),
            nn.ReLU(inplace=True),
            *_convolution(out_width, out_width, 3, 1, groups),
        )
        reshapes = stride > 1 or in_width != out_width
        self.skip = nn.Sequential(
            *_convolution(in_width, out_width, 1, stride, 1) if reshapes else ()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return (self.body(maps) + self.skip(maps)).relu_()


def _resnext18(settings: Architecture, channels: int) -> nn.Sequential:
    stem = _convolution(channels, settings.stem, 7, 2, 1)
    stages = nn.Sequential(nn.Sequential(*stem, nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True)))
    in_width = settings.stem
    for stage, width in enumerate(settings.widths):
        first = ResNeXtBlock(in_width, width, stride=2 if stage else 1, groups=settings.groups)
        second = ResNeXtBlock(width, width, stride=1, groups=settings.groups)
        stages.append(nn.Sequential(first, second))
        in_width = width
    return stages


def _patches(settings: Architecture, channels: int) -> nn.Sequential:
    """Without ResNeXt18, one linear layer makes the same 4 x 7 tokens."""
    return nn.Sequential(nn.Conv2d(channels, settings.widths[-1], 32, 32, (0, 4)))


def _convolution(
    in_width: int, out_width: int, size: int, stride: int, groups: int
) -> list[nn.Module]:
    convolution = nn.Conv2d(in_width, out_width, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(out_width)]
