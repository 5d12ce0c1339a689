"""Clips (batch, 110250) at 22,050 Hz to what a network reads.

No result depends on a clip's gain, its DC offset or the rest of the batch.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from hydrofleet.clip import RATE, SAMPLES
from hydrofleet.features.channels import KINDS
from hydrofleet.features.profile import Profile
from hydrofleet.features.spectra import split_on_cpu, standardise
from hydrofleet.settings import FrontEnd

# Raise this when the values change: it is part of the name of cached features.
REVISION = 2
# On a CPU, a few clips at a time stay in the cache.
_CPU_BATCH = 8


class Features(NamedTuple):
    maps: Tensor  # (batch, channels, 128, 216), or an image's pixels
    profile: Tensor  # (batch, 240), or (batch, 0) for images

    def to(self, device: torch.device) -> Self:
        return type(self)(self.maps.to(device), self.profile.to(device))

    def as_cached(self) -> Self:
        return type(self)(self.maps.half(), self.profile)


class Maps(nn.Module):
    """The pictures that `settings.kind` names, stacked as channels."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.channels = nn.ModuleList(channel(settings) for channel in KINDS[settings.kind])

    def forward(self, clips: Tensor) -> Tensor:
        return _in_parts(lambda unit: torch.cat([own(unit) for own in self.channels], 1), clips)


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
        return Features(self.maps(clips), _in_parts(self.profile, clips))


def _in_parts(transform: Callable[[Tensor], Tensor], clips: Tensor) -> Tensor:
    if clips.ndim != 2 or clips.shape[1] != SAMPLES:
        raise ValueError(
            f"The front end takes (batch, {SAMPLES}), five seconds at {RATE} Hz, "
            f"not {tuple(clips.shape)}. Cut recordings with hydrofleet.audio first."
        )
    if not clips.shape[0]:  # FFTs refuse an empty batch
        return _in_parts(transform, clips.new_zeros(1, SAMPLES))[:0]
    parts = split_on_cpu(clips, _CPU_BATCH)
    # Spectra 100 dB deep need float32, whatever the surrounding training loop uses.
    with torch.autocast(clips.device.type, enabled=False):
        return torch.cat([transform(standardise(part.float())) for part in parts])
