"""The golden sample: a validation clip in the bundle, which shows that the model runs properly."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hydrofleet.config.clip import RATE
from hydrofleet.inference.predictor import Predictor
from hydrofleet.media.audio_file import write_wav
from hydrofleet.storage.formats import read_json, write_json

LABEL, CLIP = "known.json", "known.clip"


def write_golden_sample(folder: Path, clip: NDArray[Any] | None, label: str) -> None:
    """`clip` holds samples or pixels. It is None if no clip is confidently predicted correctly."""
    write_json(folder / LABEL, {"label": None if clip is None else label})
    if clip is None:
        (folder / CLIP).touch()
    elif clip.ndim == 1:
        # A WAV of floats would hold the time of writing.
        write_wav(folder / CLIP, 0.5 * clip / np.abs(clip).max(), RATE, "PCM_32")
    else:
        Image.fromarray(clip.transpose(1, 2, 0)).save(folder / CLIP, "PNG")


def golden_label(folder: Path) -> str | None:
    return read_json(folder / LABEL)["label"]


def golden_sample_error(predictor: Predictor) -> str:
    """Say what is wrong with the prediction for the golden sample, or return "" if nothing is."""
    folder = predictor.folder
    if not (label := golden_label(folder)):
        return ""
    with (folder / CLIP).open("rb") as file:
        scores = next(predictor.label(file))["scores"]
    predicted = max(scores, key=scores.get)
    if scores[predicted] <= scores[label]:
        return ""
    return f"{predictor.usv} misclassifies the golden sample of {label} as {predicted}"
