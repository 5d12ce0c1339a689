"""Cutting a file into windows, and stacking windows into the arrays that a model takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from hydrofleet.bundle.metadata import BundleMetadata
from hydrofleet.config.clip import SAMPLES
from hydrofleet.config.modality import AUDIO, IMAGES, Modality
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.image_file import is_uniform, read_pixels
from hydrofleet.media.windowing import Window, cut_windows, quantised
from hydrofleet.storage.arrays import Arrays

Warn = Callable[[str], None]


@dataclass(frozen=True)
class AudioInputs:
    metadata: BundleMetadata

    @contextmanager
    def open(self, file: BinaryIO, warn: Warn, overlap: float) -> Iterator[Iterator[Window]]:
        with open_audio(file) as sound:
            yield cut_windows(sound, channel=self.metadata.channel, cover_end=True, overlap=overlap)
        for fault in sound.faults:
            warn(fault)

    def blank(self) -> Window:
        return Window(0, 0, np.zeros(SAMPLES, np.float32), True, b"")

    def arrays(self, batch: Sequence[Window]) -> Arrays:
        # Quantise the samples as the store does, so that scores match those of evaluation.
        return {"waveform": np.stack([np.multiply(*quantised(window.samples)) for window in batch])}


@dataclass(frozen=True)
class ImageInputs:
    """An image is one window, whose samples are its pixels."""

    metadata: BundleMetadata

    @contextmanager
    def open(self, file: BinaryIO, warn: Warn, overlap: float) -> Iterator[Iterator[Window]]:
        pixels = read_pixels(file, self.metadata.front_end.size[0])
        yield iter([Window(0.0, 0.0, pixels.astype(np.float32), is_uniform(pixels), b"")])

    def blank(self) -> Window:
        return Window(0, 0, np.zeros((3, *self.metadata.front_end.size), np.float32), True, b"")

    def arrays(self, batch: Sequence[Window]) -> Arrays:
        return {
            "maps": np.stack([window.samples for window in batch]),
            "profile": np.empty((len(batch), 0), np.float32),
            "novelty": np.zeros(len(batch)),
        }


INPUTS: dict[Modality, type[AudioInputs | ImageInputs]] = {AUDIO: AudioInputs, IMAGES: ImageInputs}
