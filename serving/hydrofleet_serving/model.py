"""The KServe model: an audio file in, its windows out."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import kserve
import torch
from kserve.errors import InvalidInput

from hydrofleet.clip import SAMPLES, SECONDS
from hydrofleet.predictor import Predictor
from hydrofleet.sound import UnusableAudio, open_sound

NAME = "hydrofleet"
MAX_SECONDS = 1_800


class UsvModel(kserve.Model):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(NAME)
        self.predictor = predictor
        # One request at a time gets the cores, and the event loop stays free for health checks.
        self.worker = ThreadPoolExecutor(1)
        self.worker.submit(predictor.hear, torch.zeros(1, SAMPLES)).result()
        self.ready = True

    async def predict(
        self, payload: Any, headers: dict[str, str] | None = None, response_headers: Any = None
    ) -> dict[str, Any]:
        if not isinstance(payload, bytes):
            raise InvalidInput(f"Send an audio file as the body of POST /v1/models/{NAME}:predict.")
        windows = await asyncio.wrap_future(self.worker.submit(self._label, payload))
        return {"predictions": windows}

    def _label(self, body: bytes) -> list[dict[str, Any]]:
        most = MAX_SECONDS // SECONDS
        try:
            with open_sound(io.BytesIO(body)) as sound:
                windows = list(islice(self.predictor.label(sound), most + 1))
        except UnusableAudio as error:
            raise InvalidInput(
                f"The body must be an audio file's bytes. This one: {error}."
            ) from None
        if len(windows) > most:
            raise InvalidInput(f"The audio is over {MAX_SECONDS // 60} minutes. Send it in parts.")
        return windows
