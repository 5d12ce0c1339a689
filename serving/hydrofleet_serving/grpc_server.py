"""KServe's gRPC service, bound to one address and behind the same guard as REST."""

from typing import Any

import grpc
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import add_GRPCInferenceServiceServicer_to_server
from kserve.protocol.grpc.interceptors import ExceptionToStatusInterceptor
from kserve.protocol.grpc.servicer import InferenceServicer
from kserve.protocol.model_repository_extension import ModelRepositoryExtension

from hydrofleet.errors import UserError
from hydrofleet_serving.admission import MAX_WAITING, Guard, Refusal
from hydrofleet_serving.tls import Certificate

MAX_MESSAGE_BYTES = 32 << 20  # below REST's limit, as gRPC reads a message before the guard
_OPEN_METHODS = "/ServerLive", "/ServerReady"


class _GuardInterceptor(ExceptionToStatusInterceptor):
    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.guard = guard

    async def intercept(self, method: Any, request: Any, context: Any, method_name: str) -> Any:
        if method_name.endswith(_OPEN_METHODS):
            return await super().intercept(method, request, context, method_name)
        try:
            self.guard.authenticate(dict(context.invocation_metadata()).get("authorization", ""))
            with self.guard.admitted(request.ByteSize()):
                return await super().intercept(method, request, context, method_name)
        except Refusal as refusal:
            codes = grpc.StatusCode
            code = codes.UNAUTHENTICATED if refusal.status == 401 else codes.UNAVAILABLE
            await context.abort(code, refusal.reason)


async def start_grpc(
    host: str,
    port: int,
    plane: DataPlane,
    repository: ModelRepositoryExtension,
    guard: Guard,
    tls: Certificate | None,
) -> tuple[Any, str]:
    """Return the running server and its address."""
    options = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES), ("grpc.so_reuseport", 0)]
    server = grpc.aio.server(
        interceptors=[_GuardInterceptor(guard)],
        options=options,
        maximum_concurrent_rpcs=2 * MAX_WAITING,
    )
    add_GRPCInferenceServiceServicer_to_server(InferenceServicer(plane, repository), server)
    try:
        if tls:
            pair = tls.key.read_bytes(), tls.chain.read_bytes()
            port = server.add_secure_port(f"{host}:{port}", grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise UserError(
            f"Port {port} is taken or not allowed. Choose another --grpc-port."
        ) from None
    await server.start()
    return server, f"{host}:{port}"
