"""A file as windows, and windows as the arrays that a model's first stage takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from hydrofleet.arrays import Arrays
from hydrofleet.audio import Window, quantised, windows
from hydrofleet.card import Card
from hydrofleet.clip import SAMPLES
from hydrofleet.modality import AUDIO, IMAGES, Modality
from hydrofleet.pictures import is_plain, read_pixels
from hydrofleet.sound import open_sound

Warn = Callable[[str], None]


@dataclass(frozen=True)
class AudioInputs:
    card: Card

    @contextmanager
    def open(self, file: BinaryIO, warn: Warn, overlap: float) -> Iterator[Iterator[Window]]:
        with open_sound(file) as sound:
            yield windows(sound, channel=self.card.channel, cover_end=True, overlap=overlap)
        for fault in sound.faults:
            warn(fault)

    def blank(self) -> Window:
        return Window(0, 0, np.zeros(SAMPLES, np.float32), True, b"")

    def arrays(self, batch: Sequence[Window]) -> Arrays:
        # Rounded as the store rounds them, so that scores are those that were evaluated.
        return {"waveform": np.stack([np.multiply(*quantised(window.samples)) for window in batch])}


@dataclass(frozen=True)
class ImageInputs:
    """An image is one window, whose samples are its pixels."""

    card: Card

    @contextmanager
    def open(self, file: BinaryIO, warn: Warn, overlap: float) -> Iterator[Iterator[Window]]:
        pixels = read_pixels(file, self.card.front_end.size[0])
        yield iter([Window(0.0, 0.0, pixels.astype(np.float32), is_plain(pixels), b"")])

    def blank(self) -> Window:
        return Window(0, 0, np.zeros((3, *self.card.front_end.size), np.float32), True, b"")

    def arrays(self, batch: Sequence[Window]) -> Arrays:
        return {
            "maps": np.stack([window.samples for window in batch]),
            "profile": np.empty((len(batch), 0), np.float32),
            "novelty": np.zeros(len(batch)),
        }


INPUTS: dict[Modality, type[AudioInputs | ImageInputs]] = {AUDIO: AudioInputs, IMAGES: ImageInputs}
