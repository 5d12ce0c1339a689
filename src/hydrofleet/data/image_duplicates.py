"""Finding copies of an image, which may be resized, cropped, mirrored or compressed again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Thumbnails = NDArray[np.float16]

_PIXELS = 24
_MIN_SIMILARITY = 0.7
_BATCH_SIZE = 64
# (left, top, size), as fractions of the image. The first crop is the whole image.
_CROPS = [(0.0, 0.0, 1.0)] + [
    (across * (1 - size), down * (1 - size), size)
    for size in (0.92, 0.8)
    for across, down in ((0.5, 0.5), (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1))
]


def make_thumbnails(image: Image.Image) -> Thumbnails:
    """Thumbnails of the image, its crops and its mirror images, as vectors of unit length."""
    from scipy.ndimage import uniform_filter  # slow to import

    small = image.resize((8 * _PIXELS, 8 * _PIXELS), Image.Resampling.BOX)
    boxes = 8 * _PIXELS * np.array([(x, y, x + size, y + size) for x, y, size in _CROPS]).clip(0, 1)
    size = _PIXELS, _PIXELS
    crops = [np.asarray(small.resize(size, Image.Resampling.BOX, box)) for box in boxes.tolist()]
    thumbnails = np.stack([*crops, *(np.flip(crops[0], axes) for axes in (0, 1, (0, 1)))])
    # Unrelated sonar images share their shading and the stripe of the water column.
    thumbnails -= uniform_filter(thumbnails, (1, 7, 7))
    for axis in 1, 2:
        thumbnails -= thumbnails.mean(axis, keepdims=True)
    flat = thumbnails.reshape(len(thumbnails), -1)
    return (flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9)).astype(np.float16)


def copy_keys(images: Sequence[Thumbnails]) -> list[list[str]]:
    """For each image, the group keys that it shares with its copies."""
    wholes = np.stack([thumbnails[0] for thumbnails in images]).astype(np.float32)
    keys: list[list[str]] = []
    for first in range(0, len(images), _BATCH_SIZE):
        thumbnails = np.stack(images[first : first + _BATCH_SIZE]).astype(np.float32)
        for similarity in np.tensordot(thumbnails, wholes, (2, 1)).max(1):
            copies = np.flatnonzero(similarity > _MIN_SIMILARITY)
            keys.append([f"image:{index}" for index in (len(keys), *copies)])
    return keys
