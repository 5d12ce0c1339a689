"""Predicting on a file with one USV's network, for the command, the Python API and the endpoint.

1. `predict_windows` cuts the file into five-second windows. An image is one window.
2. `infer` runs the windows through the front end, the network and the novelty detector.
3. `to_json` labels each prediction with its top class, or `unknown` if it is blank or novel.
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
    """The model's outputs for one window."""

    start: float  # in seconds from the start of the file
    end: float
    blank: bool  # the audio is silent, or the image is all one colour
    logits: Floats  # one for each class
    novelty: float  # the distance from the training clips, scaled so that the limit is 1
    hidden: Floats | None = None  # the network's hidden features, which fusion needs
    levels: Floats | None = None  # each band's level in dB, which the drift monitor needs
    origin: float | None = None  # the UTC that `start` counts from, if the file's header has one

    @property
    def novel(self) -> bool:
        return self.novelty > 1

    @property
    def known(self) -> bool:
        return not (self.blank or self.novel)

    @cached_property
    def scores(self) -> Floats:
        """The probability of each class. For a blank window, all classes are equally likely."""
        return softmax(np.zeros_like(self.logits) if self.blank else self.logits)


class Predictor:
    """Runs the bundle in `folder` for `usv`, by default the first, on a GPU if there is one."""

    def __init__(self, folder: Path, usv: str | None = None, *, cpu: bool = False) -> None:
        self.folder = folder
        self.metadata = read_metadata(folder)
        self.usv = self.metadata.usv_named(usv)
        self.modality = self.metadata.front_end.modality
        self.inputs = INPUTS[self.modality](self.metadata)
        gpu = not cpu and self.metadata.matches_front_end and _has_gpu()
        self.stages = _load_stages(folder, self.metadata, self.usv, gpu=gpu)
        self.batch_size = GPU_BATCH if gpu else 1

    def label(self, file: BinaryIO) -> Iterator[dict[str, Any]]:
        """Yield each window of the file in its JSON form."""
        return map(self.to_json, self.predict_windows(file))

    def predict_windows(
        self, file: BinaryIO, warn: Warn = lambda fault: None, *, overlap: float = 0, skip: int = 0
    ) -> Iterator[Prediction]:
        """Yield a prediction for each window after the first `skip`. `warn` gets any faults."""
        # A CPU runs one window on each core, and a GPU runs one batch at a time.
        map_batches = ordered_map if self.batch_size == 1 else map
        with self.inputs.open(file, warn, overlap) as windows:
            batches = batched(islice(windows, skip, None), self.batch_size)
            for predictions in map_batches(self.infer, batches):
                yield from predictions

    def infer(self, batch: Sequence[Window]) -> list[Prediction]:
        arrays = self.inputs.arrays(batch)
        for stage in self.stages:  # a stage reads its inputs by name, and adds its outputs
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

    def to_json(self, prediction: Prediction) -> dict[str, Any]:
        return {
            "start": round(prediction.start, 3),
            "end": round(prediction.end, 3),
            **self.label_and_scores(prediction.scores, known=prediction.known),
            **({"novelty": round(prediction.novelty, 3)} if self.modality.has_profile else {}),
            **({"simulated": True} if self.metadata.simulated else {}),
        }

    def label_and_scores(self, scores: Floats, *, known: bool) -> dict[str, Any]:
        class_scores = zip(self.metadata.classes, scores.tolist(), strict=True)
        return {
            "label": self.metadata.classes[scores.argmax()] if known else UNKNOWN,
            "scores": {name: round(score, 6) for name, score in class_scores},
        }


def softmax(logits: Floats) -> Floats:
    exponentials = np.exp(logits - logits.max())
    return exponentials / exponentials.sum()


def needs_torch(metadata: BundleMetadata, usv: str) -> bool:
    return _has_gpu() or not metadata.has_graphs(usv)


def _load_stages(
    folder: Path, metadata: BundleMetadata, usv: str, *, gpu: bool
) -> Sequence[InferenceStage]:
    """A CPU uses ONNX, as PyTorch takes longer to import than a short file takes to label."""
    if metadata.has_graphs(usv) and not gpu:
        return [OnnxGraph(metadata.verified(folder / name)) for name in metadata.graphs(usv)]
    if not find_spec("torch"):
        raise NeedsFullInstall(
            f"This model's backbone, {metadata.backbone_of(usv)}, has no ONNX graph, so it",
            "Train with another model.backbone.",
        )
    from hydrofleet.bundle.loading import Bundle  # imports PyTorch

    return [stage.on("cuda" if gpu else "cpu") for stage in Bundle.open(folder).stages(usv)]


def _has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        return False
    import torch  # slow, so only on a machine that has a GPU driver

    return torch.cuda.is_available()
