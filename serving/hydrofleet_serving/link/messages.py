"""The messages between USVs. Their field names are sent, so they are part of the protocol."""

from typing import Annotated, Literal, get_args

import msgpack
import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, TypeAdapter

from hydrofleet.config.settings import Settings

Reason = Literal["stranger", "altered", "replayed", "malformed", "bad_vector", "other_model"]
REASONS = get_args(Reason)
MAX_WINDOWS = 360
_FLOAT = "<f4"
_MAX_VALUE = 1e6  # far above any feature, and too small to overflow the head

Id = Annotated[bytes, Field(min_length=8, max_length=16)]


class Dropped(Exception):
    def __init__(self, reason: Reason, usv: str = "") -> None:
        self.reason, self.usv = reason, usv


class WindowContext(Settings):
    """When and where a window was recorded. `point` is in km from the Earth's centre."""

    event: Id | None = None
    time: Annotated[float, Field(ge=-1e12, le=1e12)] | None = None
    point: tuple[float, float, float] | None = None


class ViewMessage(Settings):
    """One USV's vector for window `index` of the `windows` in one of its requests."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    request: Id
    index: Annotated[int, Field(ge=0, lt=MAX_WINDOWS)]
    windows: Annotated[int, Field(ge=1, le=MAX_WINDOWS)]
    context: Annotated[WindowContext, Field(alias="moment")]  # the alias is the protocol's name
    vector: bytes | None  # None for a silent window
    novel: bool

    def floats(self) -> NDArray[np.float32]:
        return np.frombuffer(self.vector or b"", _FLOAT)


class Ack(Settings):
    request: Id
    index: int


_MESSAGE: TypeAdapter[ViewMessage | Ack] = TypeAdapter(ViewMessage | Ack)


def vector_bytes(vector: NDArray[np.float32]) -> bytes:
    return vector.astype(_FLOAT).tobytes()


def encode(message: ViewMessage | Ack) -> bytes:
    return msgpack.packb(message.model_dump(exclude_defaults=True))


def decode(content: bytes, *, width: int) -> ViewMessage | Ack:
    try:
        message = _MESSAGE.validate_python(msgpack.unpackb(content), by_name=False)
    except ValueError:
        raise Dropped("malformed") from None
    if isinstance(message, ViewMessage) and message.vector is not None:
        right_size = len(message.vector) == width * np.dtype(_FLOAT).itemsize
        if not (right_size and (np.abs(message.floats()) <= _MAX_VALUE).all()):
            raise Dropped("bad_vector")
    return message
