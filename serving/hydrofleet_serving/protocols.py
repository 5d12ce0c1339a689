"""Reading a file and its parameters from KServe's V1 and V2 requests, and writing V2 responses."""

import base64
import json
from typing import Annotated, Any

import numpy as np
from kserve import InferInput, InferOutput, InferRequest, InferResponse
from kserve.constants.constants import INFERENCE_CONTENT_LENGTH_HEADER
from kserve.errors import InvalidInput
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.grpc_predict_v2_pb2 import InferParameter
from pydantic import Field, TypeAdapter
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

INPUTS = [{"name": "file", "datatype": "BYTES", "shape": [1]}]
_LENGTH_BYTES = 4  # V2 puts the length before each byte string
_ID = TypeAdapter[str | None](Annotated[str, Field(max_length=1_000)] | None)  # it is echoed
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def without_parsing(app: ASGIApp) -> ASGIApp:
    """Leave each body to `FilePlane`. FastAPI would trust a content type that may be wrong."""

    async def unparsed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            MutableHeaders(scope=scope)["content-type"] = "application/octet-stream"
        await app(scope, receive, send)

    return unparsed


class FilePlane(DataPlane):
    def decode(
        self, body: bytes, headers: Any, protocol_version: str = "v1", model_name: str = ""
    ) -> tuple[Any, dict[str, Any]]:
        """Keep the file as bytes. KServe's decoder would read V2's bytes as text."""
        if protocol_version == "v1":
            return body, {}
        try:
            length = int(headers.get(INFERENCE_CONTENT_LENGTH_HEADER, len(body)))
            head = json.loads(body[:length])
            (spec,) = head["inputs"]
            file = InferInput(spec["name"], spec["shape"], spec["datatype"], spec.get("data"))
            raw = [body[length:]] if len(body) > length else None
            request_id = _ID.validate_python(head.get("id"))
            parameters = head.get("parameters")
            return InferRequest(model_name, [file], request_id, raw, parameters=parameters), {}
        except _MALFORMED:
            raise InvalidInput("The body is not a V2 request with one input.") from None


def unpack(payload: bytes | InferRequest) -> tuple[bytes, dict[str, Any]]:
    """Return the file's bytes and the parameters in the request's body."""
    if isinstance(payload, bytes) and not payload[:64].lstrip().startswith(b"{"):
        return payload, {}
    try:
        if isinstance(payload, bytes):
            document = json.loads(payload)
            (instance,) = document["instances"]
            return base64.b64decode(instance["b64"]), dict(document.get("parameters", {}))
        (file,) = payload.inputs
        parameters = {name: _unwrap(value) for name, value in (payload.parameters or {}).items()}
        return _bytes_of(file), parameters
    except _MALFORMED:
        raise InvalidInput(
            'Send one image or audio file: as the body, as {"instances": [{"b64": ...}]}, or in '
            "V2 as one BYTES input of shape [1], which JSON holds in base64."
        ) from None


def output_types(classes: int) -> list[dict[str, Any]]:
    return [
        {"name": "label", "datatype": "BYTES", "shape": [-1]},
        {"name": "scores", "datatype": "FP32", "shape": [-1, classes]},
        {"name": "window", "datatype": "BYTES", "shape": [-1]},
    ]


def v2_response(request: InferRequest, windows: list[dict[str, Any]]) -> InferResponse:
    """`window` holds each whole window as JSON, and `scores` follows the order of its classes."""
    columns = [
        np.array([window["label"] for window in windows], object),
        np.array([list(window["scores"].values()) for window in windows], np.float32),
        np.array(list(map(json.dumps, windows)), object),
    ]
    outputs = []
    for kind, values in zip(output_types(0), columns, strict=True):
        outputs.append(InferOutput(kind["name"], list(values.shape), kind["datatype"]))
        outputs[-1].set_data_from_numpy(values, binary_data=request.from_grpc is True)
    return InferResponse(request.id or "", request.model_name, outputs)


def _bytes_of(file: InferInput) -> bytes:
    if file.datatype != "BYTES" or list(file.shape) != [1]:
        raise ValueError
    # The public `as_numpy` splits the bytes into strings in a Python loop before it checks the
    # shape, so a body of zeros would block the event loop while it made millions of empty ones.
    if file._raw_data is not None:
        return file._raw_data[_LENGTH_BYTES:]
    (content,) = file.data
    return content if isinstance(content, bytes) else base64.b64decode(content)


def _unwrap(parameter: Any) -> Any:
    if isinstance(parameter, InferParameter):
        kind = parameter.WhichOneof("parameter_choice")
        return getattr(parameter, kind) if kind else None
    return parameter
