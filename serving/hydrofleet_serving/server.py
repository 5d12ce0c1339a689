"""KServe's REST and gRPC servers.

`kserve.ModelServer` always listens on every interface, so this assembles the same parts round a
socket of its own.
"""

import asyncio
import logging
import socket
import warnings
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import uvicorn
from kserve import ModelRepository
from kserve.constants.constants import FASTAPI_APP_IMPORT_STRING
from kserve.errors import InvalidInput, ModelNotFound
from kserve.logging import logger
from kserve.model_server import app
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from prometheus_client import REGISTRY

from hydrofleet.errors import UserError
from hydrofleet.inference.predictor import Predictor
from hydrofleet_serving.admission import Guard
from hydrofleet_serving.grpc_server import start_grpc
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.model import NAME, UsvModel
from hydrofleet_serving.protocols import FilePlane, without_parsing
from hydrofleet_serving.pulling import Puller
from hydrofleet_serving.request_parameters import recording_arrival
from hydrofleet_serving.tls import Certificate

_GRACE_SECONDS = 25  # under the 30 that Kubernetes gives a pod


@dataclass(frozen=True)
class ListenerConfig:
    listener: socket.socket
    grpc_port: int | None
    token: str
    tls: Certificate | None


class _FixedRepository(ModelRepositoryExtension):
    async def load(self, model_name: str) -> None:
        raise InvalidInput("This endpoint serves one fixed model.")

    unload = load


class _Server(uvicorn.Server):
    """Finishes gRPC's requests too on a signal, before uvicorn lets the signal end the process."""

    grpc: Any = None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        stopping = [self.grpc.stop(_GRACE_SECONDS)] if self.grpc else []
        await asyncio.gather(super().shutdown(sockets), *stopping)


def _is_server_error(record: logging.LogRecord) -> bool:
    """KServe logs a traceback for each client error, which the response already explains."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, InvalidInput | ModelNotFound | NotImplementedError)


def serve(
    predictor: Predictor,
    membership: Membership | None,
    config: ListenerConfig,
    say: Callable[[str], None],
    puller: Puller | None = None,
) -> None:
    """Serve until interrupted. `predictor` must have been `checked`, which also warms it up."""
    warnings.filterwarnings("ignore", "ORJSONResponse")  # KServe's use of FastAPI
    logger.addFilter(_is_server_error)
    model = UsvModel(predictor)
    guard = Guard(config.token)
    models = ModelRepository()
    models.update(model)
    REGISTRY.register(model.gauges)
    plane, repository = FilePlane(models), _FixedRepository(models)
    host, port = config.listener.getsockname()
    rest = RESTServer(
        FASTAPI_APP_IMPORT_STRING, plane, repository, port, grace_period=_GRACE_SECONDS
    )
    if config.tls:
        rest.config.ssl_certfile, rest.config.ssl_keyfile = config.tls
    rest.create_application()
    app.add_middleware(without_parsing)
    app.add_middleware(guard.middleware)
    app.add_middleware(recording_arrival)

    async def run() -> None:
        server = _Server(rest.config)
        async with AsyncExitStack() as stack:
            try:
                model.switch(predictor, membership)
            except UserError as error:
                if not puller:
                    raise
                say(f"{error} Serving alone, until shore announces a change.")
            stack.callback(model.leave_fleet)
            if puller:
                puller.keep_up_to_date(model)
            if config.grpc_port is not None:
                server.grpc, address = await start_grpc(
                    host, config.grpc_port, plane, repository, guard, config.tls
                )
                say(f"gRPC is at {address}")
            scheme = "https" if config.tls else "http"
            say(f"Serving {predictor.usv} at {scheme}://{host}:{port}/v1/models/{NAME}:predict")
            await server.serve([config.listener])

    with asyncio.Runner(loop_factory=rest.config.get_loop_factory()) as runner:
        runner.run(run())
