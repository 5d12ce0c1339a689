"""The KServe model, which takes a file and responds with a prediction for each window."""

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
from hydrofleet_serving.protocols import INPUTS, output_types, unpack, v2_response
from hydrofleet_serving.request_parameters import parse_request

NAME = "hydrofleet"


class UsvModel(kserve.Model):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(NAME)
        self.predictor = predictor
        self.fusion: FleetFusion | None = None
        self.gauges = DriftGauges(predictor)
        self.executor = ThreadPoolExecutor(usable_cores())  # keeps the event loop free for the link
        self.executor.submit(predictor.warm_up).result()
        if problem := self.executor.submit(golden_sample_error, predictor).result():
            raise UserError(f"The model is damaged, or does not run as it should here: {problem}.")
        self.ready = True

    def get_input_types(self) -> list[dict[str, Any]]:
        return INPUTS

    def get_output_types(self) -> list[dict[str, Any]]:
        return output_types(len(self.predictor.metadata.classes))

    async def predict(
        self, payload: Any, headers: dict[str, str] | None = None, response_headers: Any = None
    ) -> Any:
        file, body_parameters = unpack(payload)
        arrived, parameters = parse_request(body_parameters)
        predictions = await asyncio.wrap_future(self.executor.submit(self._predict_file, file))
        for prediction in predictions:
            self.gauges.add(prediction)
        windows = list(map(self.predictor.to_json, predictions))
        if self.fusion or parameters.fuses:
            for window in windows:
                window["own"] = {name: window[name] for name in ("label", "scores")}
                window["usvs"] = [self.predictor.usv]
        if self.fusion and parameters.fuses:
            fused = await self.fusion.fuse(predictions, parameters, arrived)
            windows = [window | update for window, update in zip(windows, fused, strict=True)]
        if isinstance(payload, bytes):
            return {"predictions": windows}
        return v2_response(payload, windows)

    def _predict_file(self, body: bytes) -> list[Prediction]:
        try:
            stream = self.predictor.predict_windows(io.BytesIO(body))
            predictions = list(islice(stream, MAX_WINDOWS + 1))
        except UnusableFile as error:
            kind = self.predictor.modality.file_description
            raise InvalidInput(f"The body must be {kind}'s bytes. This one: {error}.") from None
        if len(predictions) > MAX_WINDOWS:
            minutes = MAX_WINDOWS * SECONDS // 60
            raise InvalidInput(f"The audio is over {minutes} minutes. Send it in parts.")
        return predictions
