"""Storing images as a data set's clips. Each image is one shard, named by a hash of its pixels."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import median
from typing import BinaryIO

import numpy as np
from PIL import Image

from hydrofleet.config.modality import IMAGES
from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import Recipe
from hydrofleet.data.recording import Recording, shard_entry
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.media.image_file import Pixels, is_uniform, open_image, read_pixels
from hydrofleet.storage.arrays import read_arrays, write_arrays
from hydrofleet.storage.store import Store

_SIZES = 32, 64, 128, 224
_MIN_IMAGENET_SIZE = 128  # ImageNet networks do not recognise objects in smaller images
_IMAGES_TO_MEASURE = 64


def choose_modality(recipe: Recipe, recordings: Sequence[Recording]) -> Recipe:
    """Adapt `recipe` to images if most of the recordings are images."""
    images = sum(recording.path.suffix.lower() in IMAGES.suffixes for recording in recordings)
    if 2 * images <= len(recordings):
        if recipe.front_end.modality is IMAGES:
            raise UserError("front_end.kind is image, and the data is audio. Choose another kind.")
        return recipe
    if recipe.noise.train_snr is not None or recipe.noise.test_snr is not None:
        raise UserError("Noise is added to audio, and the data is images. Unset noise's SNRs.")
    usual = median(list(_longest_sides(recordings)) or [0])
    wanted = max(usual, _MIN_IMAGENET_SIZE) if recipe.start.imagenet else usual
    fitting = next((size for size in _SIZES if size >= wanted), _SIZES[-1])
    pixels = recipe.front_end.pixels or fitting
    return with_settings(recipe, {"front_end.kind": "image", "front_end.pixels": pixels})


def store_image(stream: BinaryIO, size: int, store: Store) -> tuple[str, bytes]:
    """Returns its shard, and a fingerprint that most resized or recompressed copies share."""
    pixels = read_pixels(stream, size)
    if is_uniform(pixels):
        raise UnusableFile("one colour all over")
    shard = hashlib.sha256(pixels.data).hexdigest()[:32]
    if not store.has(shard_entry(shard)):
        with store.writing(shard_entry(shard)) as partial:
            write_arrays(partial, {"pixels": pixels})
    return shard, _difference_hash(pixels)


def read_image(store: Store, shard: str) -> Pixels:
    return read_arrays(store.path(shard_entry(shard)))["pixels"]


def _longest_sides(recordings: Sequence[Recording]) -> Iterator[int]:
    for item in recordings[:: 1 + len(recordings) // _IMAGES_TO_MEASURE]:
        # Ingest reports the unreadable files later.
        with (
            suppress(UnusableFile, OSError),
            item.path.open("rb") as file,
            open_image(file) as image,
        ):
            yield max(image.size)


def _difference_hash(pixels: Pixels) -> bytes:
    grey = Image.fromarray(pixels.mean(0, dtype=np.float32))
    steps = np.diff(np.asarray(grey.resize((9, 8), Image.Resampling.BOX)))
    # Hashes of a bare horizon or a plain gradient would match unrelated images.
    turns = np.count_nonzero(np.diff(steps > 0))
    return np.packbits(steps > 0).tobytes() if turns >= 14 else b""
