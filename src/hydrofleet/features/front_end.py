"""Turns clips (batch, 110250) at 22,050 Hz into a network's inputs.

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

_CPU_BATCH = 8  # more clips would not fit in a CPU's cache
_FADE = 0.05  # the width of each edge of the band, as a fraction of its frequency

Transform = Callable[[Tensor], Tensor]


class Features(NamedTuple):
    maps: Tensor  # (batch, channels, 128, 216), or an image's pixels
    profile: Tensor  # (batch, 240), or (batch, 0) for images

    def to(self, device: torch.device) -> Self:
        return type(self)(self.maps.to(device), self.profile.to(device))

    def as_cached(self) -> Self:
        return type(self)(self.maps.half(), self.profile)


class BandPass(nn.Module):
    """Removes everything outside a band, so that recorders that differ only there look alike."""

    def __init__(self, min_hz: int | None, max_hz: int | None) -> None:
        super().__init__()
        low, high = min_hz or 1, max_hz or RATE // 2
        hertz = torch.arange(high * SECONDS) / SECONDS
        # A sharp edge would ring.
        fade = (torch.minimum(hertz / low - 1, 1 - hertz / high) / _FADE).clamp(0, 1)
        self.gains = nn.Buffer((fade * torch.pi / 2).sin().square(), persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        return standardise(filtered(clips, self.gains))


class Maps(nn.Module):
    """The feature maps that `settings.kind` names, stacked as channels."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.band = BandPass(**settings.band) if any(settings.band.values()) else nn.Identity()
        self.channels = nn.ModuleList(channel(settings) for channel in KINDS[settings.kind])

    def forward(self, clips: Tensor) -> Tensor:
        return _extract(clips, self.band, self.stacked)[0]

    def stacked(self, clips: Tensor) -> Tensor:
        return torch.cat([channel(clips) for channel in self.channels], 1)


class TriFusion(Maps):
    """DART-MT's front end (section 3.4), as a PyTorch module with no trainable weights.

    Call it on a float tensor (batch, 110250), in which each row is five seconds of one channel at
    22,050 Hz. Any other shape raises `ValueError`. The result is float32, (batch, 3, 128, 216):
    the CQT, MFCC and Fbank maps, each with 128 bands and 216 frames. It does not depend on a
    clip's gain or DC offset. The maps are stacked without the weights of equation 22.

    `settings` is an optional `hydrofleet.config.settings.FrontEnd`, whose `kind` is ignored.
    Use `.to("cuda")` for clips that are on a GPU.
    """

    def __init__(self, settings: FrontEnd | None = None) -> None:
        super().__init__((settings or FrontEnd()).model_copy(update={"kind": "trifusion"}))


class Extractor(nn.Module):
    """The front end that training, scoring and serving all use."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.maps, self.profile = Maps(settings), Profile()

    def forward(self, clips: Tensor) -> Features:
        return Features(*_extract(clips, self.maps.band, self.maps.stacked, self.profile))


def _extract(clips: Tensor, band: Transform, *transforms: Transform) -> list[Tensor]:
    """Standardise and band-pass the clips, and return the result of each transform."""
    if clips.ndim != 2 or clips.shape[1] != SAMPLES:
        raise ValueError(
            f"The front end takes (batch, {SAMPLES}), five seconds at {RATE} Hz, "
            f"not {tuple(clips.shape)}. Resample and cut the audio first."
        )
    if not clips.shape[0]:  # FFTs refuse an empty batch
        return [result[:0] for result in _extract(clips.new_zeros(1, SAMPLES), band, *transforms)]
    # Spectra 100 dB deep need float32, whatever the surrounding training loop uses.
    with torch.autocast(clips.device.type, enabled=False):
        batches = (band(standardise(batch.float())) for batch in split_on_cpu(clips, _CPU_BATCH))
        results = [[transform(batch) for transform in transforms] for batch in batches]
    return [torch.cat(parts) for parts in zip(*results, strict=True)]
