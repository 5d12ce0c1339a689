"""Labelling a file with one USV's network. `predict` and the endpoint both answer from here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

from hydrofleet.audio import quantised, windows
from hydrofleet.bundle import Bundle
from hydrofleet.clip import SAMPLES
from hydrofleet.features import Extractor, Features
from hydrofleet.pictures import is_plain, read_pixels
from hydrofleet.sound import open_sound

UNKNOWN = "unknown"
_BATCH = 16

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Heard:
    """What the network made of one window, or of one image."""

    start: float
    end: float
    blank: bool  # silent, or one colour all over
    hidden: Tensor
    logits: Tensor
    novelty: float

    @property
    def novel(self) -> bool:
        return self.novelty > 1


class Predictor:
    def __init__(self, bundle: Bundle, usv: str | None = None) -> None:
        self.bundle, self.card = bundle, bundle.card
        self.usv = bundle.usv_named(usv)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = bundle.network(self.usv).to(self.device)
        self.novelty = bundle.novelty()
        if not self.network.sees:
            self.front_end = Extractor(self.card.front_end).to(self.device)

    def label(self, file: BinaryIO, warn: Warn = lambda fault: None) -> Iterator[dict[str, Any]]:
        return map(self.answer, self.listen(file, warn))

    def listen(self, file: BinaryIO, warn: Warn = lambda fault: None) -> Iterator[Heard]:
        if self.network.sees:
            pixels = read_pixels(file, self.card.front_end.size[0])
            yield from self._hear(torch.from_numpy(pixels[None]), [(0.0, 0.0, is_plain(pixels))])
            return
        with open_sound(file) as sound:
            cut = windows(sound, channel=self.card.channel, cover_end=True)
            while batch := list(islice(cut, _BATCH)):
                # Rounded as the store rounds them, so that scores are those that were evaluated.
                clips = np.stack([np.multiply(*quantised(own.samples)) for own in batch])
                spans = [(own.start, own.end, own.silent) for own in batch]
                yield from self._hear(torch.from_numpy(clips), spans)
        for fault in sound.faults:
            warn(fault)

    def warm_up(self) -> None:
        shape = (3, *self.card.front_end.size) if self.network.sees else (SAMPLES,)
        self._hear(torch.zeros(1, *shape), [(0.0, 0.0, True)])

    def answer(self, heard: Heard) -> dict[str, Any]:
        """A blank window has equal scores. It is `unknown`, and so is a novel one."""
        return {
            "start": round(heard.start, 3),
            "end": round(heard.end, 3),
            **self.named(heard.logits * (not heard.blank), known=not (heard.blank or heard.novel)),
            **({"novelty": round(heard.novelty, 3)} if self.novelty else {}),
            **({"simulated": True} if self.card.simulated else {}),
        }

    def named(self, logits: Tensor, *, known: bool) -> dict[str, Any]:
        classes, scores = self.card.classes, logits.softmax(0).tolist()
        return {
            "label": classes[int(logits.argmax())] if known else UNKNOWN,
            "scores": {name: round(own, 6) for name, own in zip(classes, scores, strict=True)},
        }

    @torch.no_grad()
    def _hear(self, clips: Tensor, spans: Sequence[tuple[float, float, bool]]) -> list[Heard]:
        if self.network.sees:
            features = Features(clips, torch.empty(len(clips), 0)).to(self.device)
        else:
            features = self.front_end(clips.to(self.device)).as_cached()
        hidden, logits = (own.cpu() for own in self.network(features))
        novelty = self.novelty(features.profile.cpu()) if self.novelty else torch.zeros(len(clips))
        each = zip(spans, hidden, logits, novelty.tolist(), strict=True)
        return [Heard(*span, *results) for span, *results in each]
