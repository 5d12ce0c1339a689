"""A real `serve` with a token, through KServe's own clients."""

import asyncio
import base64
import json
import re
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import requests
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.grpc.grpc_predict_v2_pb2 import RepositoryModelUnloadRequest
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import GRPCInferenceServiceStub

from fleets import fetch, wait_until
from helpers import BROAD, command, encoded, environment, hydrofleet, run_steps, tone, tone_folders
from hydrofleet_serving.guard import MAX_WAITING

pytestmark = pytest.mark.xdist_group("endpoint")
TOKEN = "sixteen-characters"
SIGNED = {"authorization": f"Bearer {TOKEN}"}
PREDICT = "/v1/models/hydrofleet:predict"
TUG = encoded(tone(180, 10), 8_000)


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    root = tmp_path_factory.mktemp("endpoint")
    run_steps(tone_folders(root / "data", Cargo=4, Tug=4), root / "home", *BROAD)
    serve = command("serve", "--model=latest", "--port=0", "--grpc-port=0")
    variables = environment(root / "home") | {"HYDROFLEET_TOKEN": TOKEN}
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, env=variables) as process:
        try:
            ports = (re.search(r"at (http://)?127.0.0.1:(\d+)", line) for line in process.stderr)
            found = (int(own[2]) for own in ports if own)
            yield SimpleNamespace(
                grpc=f"127.0.0.1:{next(found)}", port=next(found), process=process
            )
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def post(endpoint, body, path=PREDICT, headers=SIGNED):
    return requests.post(
        f"http://127.0.0.1:{endpoint.port}{path}", body, headers=headers, timeout=60
    )


def v2_request(content, *, binary=True):
    file = InferInput("file", [1], "BYTES")
    file.set_data_from_numpy(np.array([content], object), binary_data=binary)
    return InferRequest("hydrofleet", [file], parameters={"event": "7"})


def test_v1_v2_and_grpc_give_the_same_windows(endpoint):
    async def ask():
        url, text = f"http://127.0.0.1:{endpoint.port}", base64.b64encode(TUG).decode()
        v1, v2 = (InferenceRESTClient(RESTConfig(protocol=own)) for own in ("v1", "v2"))
        instances = {"instances": [{"b64": text}], "parameters": {"event": 7}}
        first = await v1.infer(url, instances, "hydrofleet", dict(SIGNED))
        rest = [
            await v2.infer(url, own, "hydrofleet", dict(SIGNED))
            for own in (v2_request(TUG), v2_request(text, binary=False))
        ]
        async with InferenceGRPCClient(endpoint.grpc) as client:
            assert await client.is_server_ready()
            assert await v2.is_server_ready(url)
            return first, [*rest, await client.infer(v2_request(TUG), headers=list(SIGNED.items()))]

    expected = post(endpoint, TUG, f"{PREDICT}?event=7").json()["predictions"]
    first, others = asyncio.run(ask())
    assert first == {"predictions": expected}
    assert [own["scores"]["Tug"] > 0.5 for own in expected] == [True, True]
    for answer in others:
        outputs = {own.name: own.as_numpy() for own in answer.outputs}
        assert list(map(json.loads, outputs["window"])) == expected
        assert outputs["scores"][0] == pytest.approx(list(expected[0]["scores"].values()))


def test_only_probes_and_metrics_answer_without_the_token(endpoint):
    for headers in {}, {"authorization": "Bearer guessed"}:
        assert post(endpoint, TUG, headers=headers).status_code == 401
    assert fetch(endpoint.port, "/v2/models/hydrofleet")[0] == 401
    assert 'hydrofleet_refused_total{status="401"} 3' in fetch(endpoint.port, "/metrics")[1]


@pytest.mark.parametrize(
    ("method", "request_", "metadata", "code"),
    [
        ("ModelInfer", v2_request(TUG).to_grpc(), {}, "UNAUTHENTICATED"),
        ("ModelInfer", v2_request(b"text").to_grpc(), SIGNED, "INVALID_ARGUMENT"),
        ("ModelInfer", v2_request(bytes(33 << 20)).to_grpc(), SIGNED, "RESOURCE_EXHAUSTED"),
        (
            "RepositoryModelUnload",
            RepositoryModelUnloadRequest(model_name="hydrofleet"),
            SIGNED,
            "INVALID_ARGUMENT",
        ),
    ],
    ids=["no token", "not audio", "too large", "unload"],
)
def test_grpc_refuses(endpoint, method, request_, metadata, code):
    with grpc.insecure_channel(endpoint.grpc) as channel, pytest.raises(grpc.RpcError) as refusal:
        getattr(GRPCInferenceServiceStub(channel), method)(
            request_, metadata=list(metadata.items())
        )
    assert refusal.value.code().name == code


@pytest.mark.parametrize(
    "head",
    [b"[]", b'{"inputs": []}', b'{"inputs": [{"name": "file", "shape": [2], "datatype": "FP32"}]}'],
)
def test_a_malformed_v2_request_is_refused(endpoint, head):
    headers = SIGNED | {
        "inference-header-content-length": str(len(head)),
        "content-type": "application/octet-stream",
    }
    assert (
        post(endpoint, head + b"12345678", "/v2/models/hydrofleet/infer", headers).status_code
        == 400
    )


def begun(endpoint, length):
    """A request whose body has yet to be sent."""
    connection = socket.create_connection(("127.0.0.1", endpoint.port), timeout=60)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
    return connection


def test_too_large_a_body_and_too_long_a_queue_are_refused_at_once(endpoint):
    with begun(endpoint, 1 << 30) as huge:
        assert b" 413 " in huge.recv(20)
    with ExitStack() as waiting:
        for _ in range(MAX_WAITING):
            waiting.enter_context(begun(endpoint, 10))
        wait_until(lambda: post(endpoint, b"").status_code == 503)
        assert fetch(endpoint.port, "/v2/health/ready")[0] == 200
    wait_until(lambda: post(endpoint, TUG).ok)


def test_off_loopback_it_does_not_start_without_a_token():
    assert "HYDROFLEET_TOKEN" in hydrofleet("serve", "--host", "0.0.0.0", status=2).stderr


def test_a_request_under_way_is_answered_before_it_stops(endpoint):
    def has_stopped_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", endpoint.port))

    with begun(endpoint, len(TUG)) as connection:
        assert post(endpoint, TUG).ok
        endpoint.process.terminate()
        wait_until(has_stopped_listening)
        connection.sendall(TUG)
        assert b" 200 " in connection.recv(20)
    endpoint.process.communicate(timeout=30)
