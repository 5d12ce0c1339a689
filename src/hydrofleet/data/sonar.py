"""Sonar images for pre-training, in class folders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file, save_file

from hydrofleet.data.folder import class_files
from hydrofleet.data.ledger import draw_sides
from hydrofleet.data.recording import Skipped, fold
from hydrofleet.errors import UserError
from hydrofleet.settings import BANDS, FRAMES
from hydrofleet.store import FORMAT

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
MAX_PIXELS = 64_000_000
MAX_IMAGES = 50_000
_SAME_PICTURE = 0.98


@dataclass(frozen=True)
class SonarImages:
    """Grey images at the size of a feature map, (images, 128, 216)."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]
    held_out: NDArray[np.bool_]

    def save(self, path: Path) -> None:
        save_file(vars(self), path, {"format": str(FORMAT)})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))


def read_sonar(root: Path) -> tuple[SonarImages, list[Skipped]]:
    """The images under `root`, a fifth of them held out, with copies of a picture on one side."""
    files = [(fold(label), path) for label, path in class_files(root, SUFFIXES) if label]
    if len(files) > MAX_IMAGES:
        raise UserError(f"{root} holds {len(files):,} images. The limit is {MAX_IMAGES:,}.")
    images, names, skipped = [], [], []
    for label, path in files:
        try:
            images.append(_read_image(path))
            names.append(label)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            skipped.append(Skipped(str(path), f"not readable as an image ({error})"))
    classes, labels = np.unique(names, return_inverse=True)
    if len(classes) < 2:
        raise UserError(
            f"Pre-training needs sonar images of at least two classes, and {root} has "
            f"{len(classes)}. Give --sonar a folder with one sub-folder of images per class."
        )
    pixels = np.stack(images)
    held_out = _hold_out(pixels, names)
    if not held_out.any():
        raise UserError(f"{root} has too few images to hold any out. Add more, or drop --sonar.")
    return SonarImages(pixels, labels, held_out), skipped


def _read_image(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"over {MAX_PIXELS:,} pixels")
        # Through floats, as converting 16-bit images straight to 8 bits would clip them.
        grey = np.asarray(image.convert("F").resize((FRAMES, BANDS), Image.Resampling.BILINEAR))
    if not np.isfinite(grey).all():
        raise ValueError("holds NaN")
    stretched: NDArray[np.uint8] = np.interp(grey, (grey.min(), grey.max()), (0, 255)).astype(
        np.uint8
    )
    return stretched


def _hold_out(pixels: NDArray[np.uint8], names: list[str]) -> NDArray[np.bool_]:
    # Copies are often resized or compressed again, so compare thumbnails and not bytes.
    thumbs = pixels.reshape(len(pixels), BANDS // 8, 8, FRAMES // 8, 8).mean((2, 4), np.float32)
    thumbs = thumbs.reshape(len(pixels), -1)
    thumbs -= thumbs.mean(1, keepdims=True)
    thumbs /= np.linalg.norm(thumbs, axis=1, keepdims=True) + 1e-9
    keys = [
        [f"image:{other}" for other in (own, *np.flatnonzero(thumbs @ thumb > _SAME_PICTURE))]
        for own, thumb in enumerate(thumbs)
    ]
    return np.array(draw_sides(keys, names, {}, {"val": 0.2})) == "val"
