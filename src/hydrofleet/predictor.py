"""Labelling audio with one USV's network. `predict` and the endpoint both answer from here."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from hydrofleet.audio import windows
from hydrofleet.bundle import Bundle
from hydrofleet.features import TriFusion
from hydrofleet.sound import Sound

UNKNOWN = "unknown"
_BATCH = 16


class Predictor:
    def __init__(self, bundle: Bundle, usv: str | None = None) -> None:
        self.card = bundle.card
        self.usv = bundle.usv_named(usv)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.front_end = TriFusion(self.card.front_end).to(self.device)
        self.network = bundle.network(self.usv).to(self.device)

    def label(self, sound: Sound) -> Iterator[dict[str, Any]]:
        """Each window of an audio file, with its label and scores. Silence is `unknown`."""
        classes = self.card.classes
        cut = windows(sound, channel=self.card.channel, cover_end=True)
        while batch := list(islice(cut, _BATCH)):
            clips = torch.from_numpy(np.stack([window.samples for window in batch]))
            for window, scores in zip(batch, self.scores(clips), strict=True):
                if window.silent:
                    scores.fill_(1 / len(classes))
                yield {
                    "start": round(window.start, 3),
                    "end": round(window.end, 3),
                    "label": UNKNOWN if window.silent else classes[int(scores.argmax())],
                    "scores": {
                        c: round(s, 6) for c, s in zip(classes, scores.tolist(), strict=True)
                    },
                    **({"simulated": True} if self.card.simulated else {}),
                }

    @torch.no_grad()
    def scores(self, clips: torch.Tensor) -> torch.Tensor:
        """Clips (batch, 110250) to calibrated scores (batch, classes)."""
        logits: torch.Tensor = self.network(self.front_end(clips.to(self.device)))[1]
        return logits.softmax(-1).cpu()
