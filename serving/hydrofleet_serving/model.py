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
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.link.messages import MAX_WINDOWS
from hydrofleet_serving.protocols import INPUTS, output_types, unpack, v2_response
from hydrofleet_serving.request_parameters import parse_request

NAME = "hydrofleet"


def checked(predictor: Predictor) -> Predictor:
    """Warm the model up, and refuse it unless it labels its golden sample correctly."""
    predictor.warm_up()
    if problem := golden_sample_error(predictor):
        raise UserError(f"The model is damaged, or does not run as it should here: {problem}.")
    return predictor


class UsvModel(kserve.Model):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__(NAME)
        self.predictor = predictor
        self.membership: Membership | None = None
        self.fusion: FleetFusion | None = None
        self.gauges = DriftGauges(predictor)
        self.executor = ThreadPoolExecutor(usable_cores())  # keeps the event loop free for the link
        self.ready = True

    def switch(self, predictor: Predictor, membership: Membership | None) -> None:
        """Serve with `predictor` from now on, or fail and change nothing. Call on the loop."""
        if not membership:
            self.leave_fleet()
        try:
            self.fusion = FleetFusion(predictor, membership, self.fusion) if membership else None
        except Exception:
            self.leave_fleet()
            self.fusion = FleetFusion(self.predictor, self.membership) if self.membership else None
            raise
        if predictor is not self.predictor:
            self.gauges.watch(predictor)
        self.predictor, self.membership = predictor, membership

    def leave_fleet(self) -> None:
        if self.fusion:
            self.fusion.node.close()
        self.fusion = None

    def get_input_types(self) -> list[dict[str, Any]]:
        return INPUTS

    def get_output_types(self) -> list[dict[str, Any]]:
        return output_types(len(self.predictor.metadata.classes))

    async def predict(
        self, payload: Any, headers: dict[str, str] | None = None, response_headers: Any = None
    ) -> Any:
        file, body_parameters = unpack(payload)
        arrived, parameters = parse_request(body_parameters)
        predictor = self.predictor
        predictions = await asyncio.wrap_future(self.executor.submit(_predict, predictor, file))
        windows = list(map(predictor.to_json, predictions))
        if self.fusion or parameters.fuses:
            for window in windows:
                window["own"] = {name: window[name] for name in ("label", "scores")}
                window["usvs"] = [predictor.usv]
        if predictor is self.predictor:  # the model may have been switched meanwhile
            for prediction in predictions:
                self.gauges.add(prediction)
            if self.fusion and parameters.fuses:
                fused = await self.fusion.fuse(predictions, parameters, arrived)
                windows = [window | update for window, update in zip(windows, fused, strict=True)]
        if isinstance(payload, bytes):
            return {"predictions": windows}
        return v2_response(payload, windows)


def _predict(predictor: Predictor, body: bytes) -> list[Prediction]:
    try:
        stream = predictor.predict_windows(io.BytesIO(body))
        predictions = list(islice(stream, MAX_WINDOWS + 1))
    except UnusableFile as error:
        kind = predictor.modality.file_description
        raise InvalidInput(f"The body must be {kind}'s bytes. This one: {error}.") from None
    if len(predictions) > MAX_WINDOWS:
        minutes = MAX_WINDOWS * SECONDS // 60
        raise InvalidInput(f"The audio is over {minutes} minutes. Send it in parts.")
    return predictions
