"""Images as a data set's clips: one shard each, named by its pixels."""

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

_SIDES = 32, 64, 128, 224
_LEAST_FOR_IMAGENET = 128  # its networks do not know things that are smaller
_MEASURED = 64


def choose_modality(recipe: Recipe, recordings: Sequence[Recording]) -> Recipe:
    """`recipe` as it applies to these recordings, which may be images."""
    if 2 * sum(own.path.suffix.lower() in IMAGES.suffixes for own in recordings) <= len(recordings):
        if recipe.front_end.modality is IMAGES:
            raise UserError("front_end.kind is image, and the data is audio. Choose another kind.")
        return recipe
    if recipe.noise.train_snr is not None or recipe.noise.test_snr is not None:
        raise UserError("Noise is added to audio, and the data is images. Unset noise's SNRs.")
    usual = median(list(_longest_sides(recordings)) or [0])
    wanted = max(usual, _LEAST_FOR_IMAGENET * recipe.start.imagenet)
    side = recipe.front_end.pixels or next((own for own in _SIDES if own >= wanted), _SIDES[-1])
    return with_settings(recipe, {"front_end.kind": "image", "front_end.pixels": side})


def store_image(stream: BinaryIO, side: int, store: Store) -> tuple[str, bytes]:
    """Returns its shard, and a mark that most resized or recompressed copies share."""
    pixels = read_pixels(stream, side)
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
    for own in recordings[:: 1 + len(recordings) // _MEASURED]:
        # Ingest goes on to list the files that cannot be read.
        with (
            suppress(UnusableFile, OSError),
            own.path.open("rb") as file,
            open_image(file) as image,
        ):
            yield max(image.size)


def _difference_hash(pixels: Pixels) -> bytes:
    grey = Image.fromarray(pixels.mean(0, dtype=np.float32))
    steps = np.diff(np.asarray(grey.resize((9, 8), Image.Resampling.BOX)))
    # A bare horizon or a plain slope would join unrelated pictures.
    turns = np.count_nonzero(np.diff(steps > 0))
    return np.packbits(steps > 0).tobytes() if turns >= 14 else b""
