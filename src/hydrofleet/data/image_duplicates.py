"""Finding copies of a picture. They are resized, cropped, mirrored or compressed again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Views = NDArray[np.float16]

_SIDE = 24
_SAME_PICTURE = 0.7
_AT_ONCE = 64
# (left, top, size), as shares of the picture: all of it first.
_CROPS = [(0.0, 0.0, 1.0)] + [
    (across * (1 - size), down * (1 - size), size)
    for size in (0.92, 0.8)
    for across, down in ((0.5, 0.5), (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1))
]


def views_of(image: Image.Image) -> Views:
    """Thumbnails of unit length: the picture, some crops and its mirror images."""
    from scipy.ndimage import uniform_filter  # slow to import

    small = image.resize((8 * _SIDE, 8 * _SIDE), Image.Resampling.BOX)
    boxes = 8 * _SIDE * np.array([(x, y, x + size, y + size) for x, y, size in _CROPS]).clip(0, 1)
    crops = [
        np.asarray(small.resize((_SIDE, _SIDE), Image.Resampling.BOX, own))
        for own in boxes.tolist()
    ]
    views = np.stack([*crops, *(np.flip(crops[0], axes) for axes in (0, 1, (0, 1)))])
    # Unrelated sonar pictures share their shading and the stripe of the water column.
    views -= uniform_filter(views, (1, 7, 7))
    for axis in 1, 2:
        views -= views.mean(axis, keepdims=True)
    flat = views.reshape(len(views), -1)
    return (flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9)).astype(np.float16)


def copy_keys(pictures: Sequence[Views]) -> list[list[str]]:
    """For each picture, keys that its copies share."""
    wholes = np.stack([own[0] for own in pictures]).astype(np.float32)
    keys: list[list[str]] = []
    for first in range(0, len(pictures), _AT_ONCE):
        views = np.stack(pictures[first : first + _AT_ONCE]).astype(np.float32)
        for likeness in np.tensordot(views, wholes, (2, 1)).max(1):
            alike = np.flatnonzero(likeness > _SAME_PICTURE)
            keys.append([f"image:{own}" for own in (len(keys), *alike)])
    return keys
