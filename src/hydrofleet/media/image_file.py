"""Decoding image files to a network's input, for ingest, `predict` and the endpoint alike."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from hydrofleet.errors import UnreadableFile, UnusableFile, UserError

MAX_PIXELS = 128_000_000
_FORMATS = "PNG", "JPEG", "BMP", "TIFF", "WEBP"

Pixels = NDArray[np.uint8]


@contextmanager
def open_image(stream: BinaryIO) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so an error inside the block is reported as damage to the file."""
    warnings.filterwarnings("ignore", module="PIL")
    too_large = UnusableFile(f"larger than the limit of {MAX_PIXELS:,} pixels")
    try:
        with Image.open(stream, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UnreadableFile(f"not readable as an image ({', '.join(_FORMATS)})") from None
    except UserError:
        raise
    except Exception as error:  # Each of Pillow's decoders raises different types.
        raise UnreadableFile(f"not readable as an image ({error})") from None


def read_pixels(stream: BinaryIO, size: int) -> Pixels:
    """The whole image, upright and in RGB, resized to (3, size, size)."""
    with open_image(stream) as image:
        image.draft(None, (2 * size, 2 * size))  # a large JPEG decodes faster at a smaller size
        image.load()
        with suppress(Exception):  # Faulty EXIF tags raise an error only after the image is turned.
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":
            # Thermal and sonar images: converting them straight to 8 bits would clip them.
            image = Image.fromarray(stretch_contrast(np.asarray(image)))
        elif image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        square = image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.array(square).transpose(2, 0, 1))


def stretch_contrast(grey: NDArray[np.generic]) -> Pixels:
    """Scale grey levels so that the lowest is black and the highest is white."""
    levels = grey.astype(np.float32)
    if not np.isfinite(levels).all():
        raise ValueError("it holds NaN")
    return np.interp(levels, (levels.min(), levels.max()), (0, 255)).astype(np.uint8)


def is_uniform(pixels: Pixels) -> bool:
    """Whether the image is one colour all over, as from a covered lens."""
    return bool((pixels == pixels[:, :1, :1]).all())
