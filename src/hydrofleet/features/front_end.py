"""Clips (batch, 110250) at 22,050 Hz to what a network reads.

No result depends on a clip's gain, its DC offset or the rest of the batch.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from hydrofleet.config.clip import RATE, SAMPLES, SECONDS
from hydrofleet.config.settings import FrontEnd
from hydrofleet.features.channels import KINDS
from hydrofleet.features.fourier import filtered
from hydrofleet.features.profile import Profile
from hydrofleet.features.spectra import split_on_cpu, standardise

# On a CPU, a few clips at a time stay in the cache.
_CPU_BATCH = 8
_FADE = 0.05  # of each limit

Transform = Callable[[Tensor], Tensor]


class Features(NamedTuple):
    maps: Tensor  # (batch, channels, 128, 216), or an image's pixels
    profile: Tensor  # (batch, 240), or (batch, 0) for images

    def to(self, device: torch.device) -> Self:
        return type(self)(self.maps.to(device), self.profile.to(device))

    def as_cached(self) -> Self:
        return type(self)(self.maps.half(), self.profile)


class BandPass(nn.Module):
    """Takes away all outside a band, so that recorders that differ only there sound alike."""

    gains: Tensor

    def __init__(self, min_hz: int | None, max_hz: int | None) -> None:
        super().__init__()
        low, high = min_hz or 1, max_hz or RATE // 2
        hertz = torch.arange(high * SECONDS) / SECONDS
        # A sharp edge would ring.
        fade = (torch.minimum(hertz / low - 1, 1 - hertz / high) / _FADE).clamp(0, 1)
        self.register_buffer("gains", (fade * torch.pi / 2).sin().square(), persistent=False)

    def forward(self, unit: Tensor) -> Tensor:
        return standardise(filtered(unit, self.gains))


class Maps(nn.Module):
    """The pictures that `settings.kind` names, stacked as channels."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.band = BandPass(**settings.band) if any(settings.band.values()) else nn.Identity()
        self.channels = nn.ModuleList(channel(settings) for channel in KINDS[settings.kind])

    def forward(self, clips: Tensor) -> Tensor:
        return _in_parts(clips, self.band, self.stacked)[0]

    def stacked(self, unit: Tensor) -> Tensor:
        return torch.cat([channel(unit) for channel in self.channels], 1)


class TriFusion(Maps):
    """DART-MT, section 3.4: clips to (batch, 3, 128, 216), as CQT, MFCC and Fbank."""

    def __init__(self, settings: FrontEnd | None = None) -> None:
        super().__init__((settings or FrontEnd()).model_copy(update={"kind": "trifusion"}))


class Extractor(nn.Module):
    """The one front end of training, scoring and serving."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.maps, self.profile = Maps(settings), Profile()

    def forward(self, clips: Tensor) -> Features:
        return Features(*_in_parts(clips, self.maps.band, self.maps.stacked, self.profile))


def _in_parts(clips: Tensor, band: Transform, *transforms: Transform) -> list[Tensor]:
    """Each transform of the clips, once they are standardised and within the `band`."""
    if clips.ndim != 2 or clips.shape[1] != SAMPLES:
        raise ValueError(
            f"The front end takes (batch, {SAMPLES}), five seconds at {RATE} Hz, "
            f"not {tuple(clips.shape)}. Cut recordings with hydrofleet.audio first."
        )
    if not clips.shape[0]:  # FFTs refuse an empty batch
        return [result[:0] for result in _in_parts(clips.new_zeros(1, SAMPLES), band, *transforms)]
    # Spectra 100 dB deep need float32, whatever the surrounding training loop uses.
    with torch.autocast(clips.device.type, enabled=False):
        units = (band(standardise(part.float())) for part in split_on_cpu(clips, _CPU_BATCH))
        results = [[transform(unit) for transform in transforms] for unit in units]
    return [torch.cat(parts) for parts in zip(*results, strict=True)]
