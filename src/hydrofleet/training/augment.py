"""Random changes to scaled feature maps and to images, (batch, 3, bands, frames)."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from hydrofleet.config.modality import AUDIO, IMAGES


def shift_in_time(maps: Tensor, generator: Generator) -> Tensor:
    """Each map rolled along time by its own amount."""
    shifts = torch.randint(maps.shape[-1], (len(maps),), generator=generator).tolist()
    return torch.stack([own.roll(shift, -1) for own, shift in zip(maps, shifts, strict=True)])


def augment_spectrograms(maps: Tensor, generator: Generator, *, strength: float) -> Tensor:
    """A time shift, a change of level and slope, and masks over some bands and some frames."""
    batch, channels, bands, frames = maps.shape

    def kept(length: int, longest: float, *shape: int) -> Tensor:
        size = torch.rand(*shape, 1, generator=generator) * longest * strength * length
        start = torch.rand(*shape, 1, generator=generator) * (length - size)
        place = torch.arange(length)
        return (place < start) | (place >= start + size)

    waves = torch.cos(torch.pi * torch.arange(3)[:, None] * torch.linspace(0, 1, bands))
    colour = 0.2 * strength * torch.randn(batch, channels, 3, generator=generator) @ waves
    in_band = kept(bands, 0.2, batch, channels).to(maps.device)
    in_time = kept(frames, 0.2, batch, 1, 1).to(maps.device)
    shifted = shift_in_time(maps, generator).add_(colour.to(maps.device)[..., None])
    return shifted.mul_(in_band[..., None]).mul_(in_time)


def random_flip(images: Tensor, generator: Generator) -> Tensor:
    """Half of the images from left to right."""
    chosen = torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5
    return torch.where(chosen.to(images.device), images.flip(-1), images)


def augment_images(images: Tensor, generator: Generator, *, strength: float) -> Tensor:
    """Square images mirrored, moved by up to an eighth, and changed in brightness and contrast."""
    side = images.shape[-1]
    reach = round(strength * side / 8)
    padded = pad(random_flip(images, generator), [reach] * 4, mode="reflect")
    corners = torch.randint(2 * reach + 1, (len(images), 2), generator=generator).tolist()
    moved = [
        own[:, y : y + side, x : x + side] for own, (y, x) in zip(padded, corners, strict=True)
    ]
    light = 0.1 * strength * torch.randn(2, len(images), 1, 1, 1, generator=generator)
    contrast, brightness = light.to(images.device)
    return torch.stack(moved).mul_(contrast.exp()).add_(brightness)


# The student's augmentation, and the teacher's.
STRONG_AUGMENTATION = {AUDIO: augment_spectrograms, IMAGES: augment_images}
WEAK_AUGMENTATION = {AUDIO: shift_in_time, IMAGES: random_flip}


def crop_and_flip(images: Tensor, generator: Generator) -> Tensor:
    """Each image cropped to between 70% and all of each side, and flipped either way."""
    size = 0.7 + 0.3 * torch.rand(len(images), 2, generator=generator)
    flip = 2 * torch.randint(2, size.shape, generator=generator) - 1
    centre = (1 - size) * (2 * torch.rand(size.shape, generator=generator) - 1)
    transform = torch.cat([torch.diag_embed(size * flip), centre[..., None]], dim=-1)
    grid = affine_grid(transform.to(images.device), list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)
