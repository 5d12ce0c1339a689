"""Labelling audio with one USV's network. `predict` and the endpoint both answer from here."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from hydrofleet.audio import windows
from hydrofleet.bundle import Bundle
from hydrofleet.features import Extractor
from hydrofleet.sound import Sound

UNKNOWN = "unknown"
_BATCH = 16


class Predictor:
    def __init__(self, bundle: Bundle, usv: str | None = None) -> None:
        self.card = bundle.card
        self.usv = bundle.usv_named(usv)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.front_end = Extractor(self.card.front_end).to(self.device)
        self.network = bundle.network(self.usv).to(self.device)
        self.novelty = bundle.novelty().to(self.device)

    def label(self, sound: Sound) -> Iterator[dict[str, Any]]:
        """Each window of an audio file. Silence, and a novelty above 1, are `unknown`."""
        classes = self.card.classes
        cut = windows(sound, channel=self.card.channel, cover_end=True)
        while batch := list(islice(cut, _BATCH)):
            clips = torch.from_numpy(np.stack([window.samples for window in batch]))
            for window, scores, novelty in zip(batch, *self.hear(clips), strict=True):
                if window.silent:
                    scores.fill_(1 / len(classes))
                named = not window.silent and novelty <= 1
                yield {
                    "start": round(window.start, 3),
                    "end": round(window.end, 3),
                    "label": classes[int(scores.argmax())] if named else UNKNOWN,
                    "scores": {
                        c: round(s, 6) for c, s in zip(classes, scores.tolist(), strict=True)
                    },
                    "novelty": round(float(novelty), 3),
                    **({"simulated": True} if self.card.simulated else {}),
                }

    @torch.no_grad()
    def hear(self, clips: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Clips (batch, 110250) to calibrated scores (batch, classes), and each one's novelty."""
        features = self.front_end(clips.to(self.device))
        return self.network(features)[1].softmax(-1).cpu(), self.novelty(features.profile).cpu()
