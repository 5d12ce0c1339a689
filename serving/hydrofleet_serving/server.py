"""KServe's REST server, on loopback.

`kserve.ModelServer` always listens on every interface, so this assembles the same parts round a
socket of its own.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import uvicorn
from kserve import ModelRepository
from kserve.constants.constants import FASTAPI_APP_IMPORT_STRING
from kserve.errors import InvalidInput
from kserve.model_server import app
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from hydrofleet.predictor import Predictor
from hydrofleet_serving.asking import noting_requests
from hydrofleet_serving.fusing import Fusing
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.model import NAME, UsvModel

MAX_BODY_BYTES = 256 << 20


class _FilePlane(DataPlane):
    def decode(
        self, body: Any, headers: Any, *args: Any, **kwargs: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Leave the body as it is: KServe takes one without a content type for JSON."""
        return body, {}


class _FixedRepository(ModelRepositoryExtension):
    async def load(self, model_name: str) -> None:
        raise InvalidInput("This endpoint serves one fixed model.")

    unload = load


def serve(
    predictor: Predictor,
    membership: Membership | None,
    listener: socket.socket,
    on_ready: Callable[[str], None],
) -> None:
    """Answer on `listener` until interrupted. `on_ready` gets the address to post files to."""
    model, models = UsvModel(predictor), ModelRepository()
    models.update(model)
    host, port = listener.getsockname()
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(noting_requests)
    server = RESTServer(
        FASTAPI_APP_IMPORT_STRING, _FilePlane(models), _FixedRepository(models), port
    )
    server.create_application()

    async def run() -> None:
        with ExitStack() as stack:
            if membership:
                model.fusing = Fusing(predictor, membership)
                stack.callback(model.fusing.node.close)
            on_ready(f"http://{host}:{port}/v1/models/{NAME}:predict")
            await uvicorn.Server(server.config).serve([listener])

    with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
        runner.run(run())
