"""Augmentation of scaled feature maps and of images, (batch, channels, bands, frames)."""

import torch
from torch import Generator, Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from hydrofleet.config.modality import AUDIO, IMAGES


def shift_in_time(maps: Tensor, generator: Generator) -> Tensor:
    """Roll each clip's maps along time by a random amount."""
    shifts = torch.randint(maps.shape[-1], (len(maps),), generator=generator).tolist()
    return torch.stack([clip.roll(shift, -1) for clip, shift in zip(maps, shifts, strict=True)])


def augment_spectrograms(maps: Tensor, generator: Generator, *, strength: float) -> Tensor:
    """Shift in time, change the level and spectral slope, and mask some bands and frames."""
    batch, channels, bands, frames = maps.shape

    def unmasked(length: int, longest: float, *shape: int) -> Tensor:
        size = torch.rand(*shape, 1, generator=generator) * longest * strength * length
        start = torch.rand(*shape, 1, generator=generator) * (length - size)
        position = torch.arange(length)
        return (position < start) | (position >= start + size)

    cosines = torch.cos(torch.pi * torch.arange(3)[:, None] * torch.linspace(0, 1, bands))
    gains = 0.2 * strength * torch.randn(batch, channels, 3, generator=generator) @ cosines
    band_mask = unmasked(bands, 0.2, batch, channels).to(maps.device)
    time_mask = unmasked(frames, 0.2, batch, 1, 1).to(maps.device)
    shifted = shift_in_time(maps, generator).add_(gains.to(maps.device)[..., None])
    return shifted.mul_(band_mask[..., None]).mul_(time_mask)


def random_flip(images: Tensor, generator: Generator) -> Tensor:
    """Mirror a random half of the images from left to right."""
    flipped = torch.rand(len(images), 1, 1, 1, generator=generator) < 0.5
    return torch.where(flipped.to(images.device), images.flip(-1), images)


def augment_images(images: Tensor, generator: Generator, *, strength: float) -> Tensor:
    """Mirror square images, shift them by up to an eighth, and vary brightness and contrast."""
    size = images.shape[-1]
    max_shift = round(strength * size / 8)
    padded = pad(random_flip(images, generator), [max_shift] * 4, mode="reflect")
    corners = torch.randint(2 * max_shift + 1, (len(images), 2), generator=generator).tolist()
    shifted = [padded[i, :, y : y + size, x : x + size] for i, (y, x) in enumerate(corners)]
    jitter = 0.1 * strength * torch.randn(2, len(images), 1, 1, 1, generator=generator)
    contrast, brightness = jitter.to(images.device)
    return torch.stack(shifted).mul_(contrast.exp()).add_(brightness)


# The student's augmentation, and the teacher's.
STRONG_AUGMENTATION = {AUDIO: augment_spectrograms, IMAGES: augment_images}
WEAK_AUGMENTATION = {AUDIO: shift_in_time, IMAGES: random_flip}


def crop_and_flip(images: Tensor, generator: Generator) -> Tensor:
    """Crop each image to 70% or more of its width and height, and flip each axis at random."""
    size = 0.7 + 0.3 * torch.rand(len(images), 2, generator=generator)
    flip = 2 * torch.randint(2, size.shape, generator=generator) - 1
    centre = (1 - size) * (2 * torch.rand(size.shape, generator=generator) - 1)
    transform = torch.cat([torch.diag_embed(size * flip), centre[..., None]], dim=-1)
    grid = affine_grid(transform.to(images.device), list(images.shape), align_corners=False)
    return grid_sample(images, grid, align_corners=False)
