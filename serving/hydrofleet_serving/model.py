"""The KServe model: a file in, its windows out."""

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import kserve
from kserve.errors import InvalidInput

from hydrofleet.config.clip import SECONDS
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.inference.golden_sample import golden_sample_error
from hydrofleet.inference.predictor import Prediction, Predictor
from hydrofleet.util.parallel import usable_cores
from hydrofleet_serving.drift_metrics import DriftGauges
from hydrofleet_serving.fleet_fusion import FleetFusion
from hydrofleet_serving.link.messages import MAX_WINDOWS
from hydrofleet_serving.protocols import INPUTS, output_types, unpack, v2_answer
from hydrofleet_serving.request_parameters import this_request

NAME = "hydrofleet"


class UsvModel(kserve.Model):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(NAME)
        self.predictor = predictor
        self.fusing: FleetFusion | None = None
        self.takes = predictor.modality.file_description
        self.gauges = DriftGauges(predictor)
        self.worker = ThreadPoolExecutor(
            usable_cores()
        )  # so that the event loop stays free for the link
        self.worker.submit(predictor.warm_up).result()
        if problem := self.worker.submit(golden_sample_error, predictor).result():
            raise UserError(f"The model is damaged, or does not run as it should here: {problem}.")
        self.ready = True

    def get_input_types(self) -> list[dict[str, Any]]:
        return INPUTS

    def get_output_types(self) -> list[dict[str, Any]]:
        return output_types(len(self.predictor.metadata.classes))

    async def predict(
        self, payload: Any, headers: dict[str, str] | None = None, response_headers: Any = None
    ) -> Any:
        file, parameters = unpack(payload)
        arrived, asked = this_request(parameters)
        heard = await asyncio.wrap_future(self.worker.submit(self._listen, file))
        for own in heard:
            self.gauges.note(own)
        windows = list(map(self.predictor.to_json, heard))
        if self.fusing or asked.fuses:
            for window in windows:
                window["own"] = {name: window[name] for name in ("label", "scores")}
                window["usvs"] = [self.predictor.usv]
        if self.fusing and asked.fuses:
            fused = await self.fusing.answer(heard, asked, arrived)
            windows = [own | theirs for own, theirs in zip(windows, fused, strict=True)]
        return (
            {"predictions": windows} if isinstance(payload, bytes) else v2_answer(payload, windows)
        )

    def _listen(self, body: bytes) -> list[Prediction]:
        try:
            heard = list(islice(self.predictor.predict_windows(io.BytesIO(body)), MAX_WINDOWS + 1))
        except UnusableFile as error:
            raise InvalidInput(
                f"The body must be {self.takes}'s bytes. This one: {error}."
            ) from None
        if len(heard) > MAX_WINDOWS:
            minutes = MAX_WINDOWS * SECONDS // 60
            raise InvalidInput(f"The audio is over {minutes} minutes. Send it in parts.")
        return heard
