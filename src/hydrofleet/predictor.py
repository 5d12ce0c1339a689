"""Labelling a file with one USV's network. `predict` and the endpoint both answer from here.

On a CPU it does without torch, which takes longer to import than a short file takes to label.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import batched, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hydrofleet.arrays import Arrays
from hydrofleet.audio import Window, quantised, windows
from hydrofleet.card import Card, read_card
from hydrofleet.clip import SAMPLES
from hydrofleet.errors import NeedsFullInstall, UserError
from hydrofleet.onnx_graph import GPU_BATCH, Graph, Stage
from hydrofleet.parallel import in_order
from hydrofleet.pictures import is_plain, read_pixels
from hydrofleet.sound import open_sound

UNKNOWN = "unknown"

Warn = Callable[[str], None]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Heard:
    """What the network made of one window, or of one image."""

    start: float
    end: float
    blank: bool  # silent, or one colour all over
    logits: Floats
    novelty: float
    hidden: Floats | None = None
    levels: Floats | None = None  # of its bands, in dB
    origin: float | None = None  # as in `Window`

    @property
    def novel(self) -> bool:
        return self.novelty > 1

    @property
    def known(self) -> bool:
        return not (self.blank or self.novel)

    @cached_property
    def scores(self) -> Floats:
        """A blank window's are equal."""
        return softmax(self.logits * (not self.blank))


class Predictor:
    def __init__(self, folder: Path, usv: str | None = None, *, cpu: bool = False) -> None:
        self.folder, self.card = folder, read_card(folder)
        self.usv, self.sees = self.card.usv_named(usv), self.card.front_end.sees
        self.stages: Sequence[Stage]
        gpu = not cpu and self.card.suits_our_front_end and _has_gpu()
        if gpu or not self.card.has_graphs(self.usv):
            if not find_spec("torch"):
                backbone = self.card.models[self.card.network_of(self.usv)].backbone
                raise NeedsFullInstall(
                    f"This model's backbone, {backbone}, has no ONNX graph, so it",
                    "Train with another model.backbone.",
                )
            from hydrofleet.bundle import Bundle

            parts = Bundle.open(folder).parts(self.usv)
            self.stages = [part.on("cuda" if gpu else "cpu") for part in parts]
        else:
            graphs = (self.card.checked(folder / name) for name in self.card.graphs(self.usv))
            self.stages = [Graph(graph) for graph in graphs]
        self.batch = GPU_BATCH if gpu else 1

    def label(self, file: BinaryIO) -> Iterator[dict[str, Any]]:
        return map(self.answer, self.listen(file))

    def listen(
        self, file: BinaryIO, warn: Warn = lambda fault: None, *, overlap: float = 0, skip: int = 0
    ) -> Iterator[Heard]:
        """The file's windows, after the first `skip`."""
        if self.sees:
            pixels = read_pixels(file, self.card.front_end.size[0])
            yield from self._see(pixels)[skip:]
            return
        with open_sound(file) as sound:
            cut = windows(sound, channel=self.card.channel, cover_end=True, overlap=overlap)
            each = in_order if self.batch == 1 else map
            for heard in each(self.hear, batched(islice(cut, skip, None), self.batch)):
                yield from heard
        for fault in sound.faults:
            warn(fault)

    def hear(self, batch: Sequence[Window]) -> list[Heard]:
        # Rounded as the store rounds them, so that scores are those that were evaluated.
        clips = np.stack([np.multiply(*quantised(window.samples)) for window in batch])
        spans = [(window.start, window.end, window.silent) for window in batch]
        results = zip(self._run({"waveform": clips}, spans), batch, strict=True)
        return [replace(heard, origin=window.origin) for heard, window in results]

    def warm_up(self) -> None:
        if self.sees:
            self._see(np.zeros((3, *self.card.front_end.size), np.uint8))
        else:
            self.hear([Window(0, 0, np.zeros(SAMPLES, np.float32), True, b"")])

    def require_audio(self, what: str) -> None:
        if self.sees:
            raise UserError(f"This model is for images, and {what} is for audio.")

    def answer(self, heard: Heard) -> dict[str, Any]:
        return {
            "start": round(heard.start, 3),
            "end": round(heard.end, 3),
            **self.named(heard.scores, known=heard.known),
            **({} if self.sees else {"novelty": round(heard.novelty, 3)}),
            **({"simulated": True} if self.card.simulated else {}),
        }

    def named(self, scores: Floats, *, known: bool) -> dict[str, Any]:
        each = zip(self.card.classes, scores.tolist(), strict=True)
        return {
            "label": self.card.classes[scores.argmax()] if known else UNKNOWN,
            "scores": {name: round(own, 6) for name, own in each},
        }

    def _see(self, pixels: NDArray[np.uint8]) -> list[Heard]:
        arrays = {"maps": pixels[None].astype(np.float32), "profile": np.empty((1, 0), np.float32)}
        return self._run(arrays | {"novelty": np.zeros(1)}, [(0.0, 0.0, is_plain(pixels))])

    def _run(self, arrays: Arrays, spans: Sequence[tuple[float, float, bool]]) -> list[Heard]:
        for stage in self.stages:
            arrays |= stage(arrays)
        levels = arrays.get("levels", [None] * len(spans))
        results: Any = arrays["logits"], arrays["novelty"].tolist(), arrays["hidden"], levels
        return [Heard(*span, *own) for span, *own in zip(spans, *results, strict=True)]


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def needs_torch(card: Card, usv: str) -> bool:
    return _has_gpu() or not card.has_graphs(usv)


def _has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()
