"""Labelling a file with one USV's network. `predict` and the endpoint both answer from here.

On a CPU it does without torch, which takes longer to import than a short file takes to label.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import batched, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.metadata import BundleMetadata, read_metadata
from hydrofleet.errors import NeedsFullInstall
from hydrofleet.inference.inputs import INPUTS, Warn
from hydrofleet.media.windowing import Window
from hydrofleet.models.onnx_runtime import GPU_BATCH, InferenceStage, OnnxGraph
from hydrofleet.util.parallel import ordered_map

UNKNOWN = "unknown"

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Prediction:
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
        self.folder, self.metadata = folder, read_metadata(folder)
        self.usv, self.modality = self.metadata.usv_named(usv), self.metadata.front_end.modality
        self.inputs = INPUTS[self.modality](self.metadata)
        self.stages: Sequence[InferenceStage]
        gpu = not cpu and self.metadata.matches_front_end and _has_gpu()
        if gpu or not self.metadata.has_graphs(self.usv):
            if not find_spec("torch"):
                backbone = self.metadata.models[self.metadata.network_of(self.usv)].backbone
                raise NeedsFullInstall(
                    f"This model's backbone, {backbone}, has no ONNX graph, so it",
                    "Train with another model.backbone.",
                )
            from hydrofleet.bundle.loading import Bundle

            parts = Bundle.open(folder).parts(self.usv)
            self.stages = [part.on("cuda" if gpu else "cpu") for part in parts]
        else:
            graphs = (
                self.metadata.checked(folder / name) for name in self.metadata.graphs(self.usv)
            )
            self.stages = [OnnxGraph(graph) for graph in graphs]
        self.batch = GPU_BATCH if gpu else 1

    def label(self, file: BinaryIO) -> Iterator[dict[str, Any]]:
        return map(self.to_json, self.predict_windows(file))

    def predict_windows(
        self, file: BinaryIO, warn: Warn = lambda fault: None, *, overlap: float = 0, skip: int = 0
    ) -> Iterator[Prediction]:
        """The file's windows, after the first `skip`."""
        each = ordered_map if self.batch == 1 else map
        with self.inputs.open(file, warn, overlap) as windows:
            for predictions in each(self.infer, batched(islice(windows, skip, None), self.batch)):
                yield from predictions

    def infer(self, batch: Sequence[Window]) -> list[Prediction]:
        arrays = self.inputs.arrays(batch)
        for stage in self.stages:
            arrays |= stage(arrays)
        return [
            Prediction(
                start=window.start,
                end=window.end,
                blank=window.silent,
                logits=arrays["logits"][row],
                novelty=float(arrays["novelty"][row]),
                hidden=arrays["hidden"][row],
                levels=arrays["levels"][row] if "levels" in arrays else None,
                origin=window.origin,
            )
            for row, window in enumerate(batch)
        ]

    def warm_up(self) -> None:
        self.infer([self.inputs.blank()])

    def to_json(self, heard: Prediction) -> dict[str, Any]:
        return {
            "start": round(heard.start, 3),
            "end": round(heard.end, 3),
            **self.label_and_scores(heard.scores, known=heard.known),
            **({"novelty": round(heard.novelty, 3)} if self.modality.has_profile else {}),
            **({"simulated": True} if self.metadata.simulated else {}),
        }

    def label_and_scores(self, scores: Floats, *, known: bool) -> dict[str, Any]:
        each = zip(self.metadata.classes, scores.tolist(), strict=True)
        return {
            "label": self.metadata.classes[scores.argmax()] if known else UNKNOWN,
            "scores": {name: round(own, 6) for name, own in each},
        }


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def needs_torch(metadata: BundleMetadata, usv: str) -> bool:
    return _has_gpu() or not metadata.has_graphs(usv)


def _has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()
