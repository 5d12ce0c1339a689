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
from hypothesis import given, settings
from hypothesis import strategies as st
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.grpc.grpc_predict_v2_pb2 import RepositoryModelUnloadRequest, ServerLiveRequest
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import GRPCInferenceServiceStub

from fleets import fetch, wait_until
from helpers import BROAD, command, encoded, environment, hydrofleet, run_steps, tone, tone_folders
from hydrofleet.fleet.members import Member
from hydrofleet_serving.admission import MAX_BODY_BYTES, MAX_WAITING
from hydrofleet_serving.deployment.certificates import endpoint_certificate
from servers import start

pytestmark = pytest.mark.xdist_group("endpoint")
TOKEN = "sixteen-characters"
AUTHORISED = {"authorization": f"Bearer {TOKEN}"}
PREDICT = "/v1/models/hydrofleet:predict"
INFER = "/v2/models/hydrofleet/infer"
TUG = encoded(tone(180, 10), 8_000)


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    root = tmp_path_factory.mktemp("endpoint")
    run_steps(tone_folders(root / "data", Cargo=4, Tug=4), root / "home", *BROAD)
    serve = command("serve", "--model=latest", "--port=0", "--grpc-port=0")
    variables = environment(root / "home") | {"HYDROFLEET_TOKEN": TOKEN}
    log = root / "log"
    with log.open("w") as stderr, subprocess.Popen(serve, stderr=stderr, env=variables) as process:
        try:
            wait_until(lambda: ":predict" in log.read_text() or process.poll(), 120)
            grpc_port, port = re.findall(r"127.0.0.1:(\d+)", log.read_text())
            yield SimpleNamespace(
                home=root / "home",
                grpc=f"127.0.0.1:{grpc_port}",
                port=int(port),
                process=process,
                log=log,
            )
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def post(endpoint, body, path=PREDICT, headers=AUTHORISED):
    return requests.post(
        f"http://127.0.0.1:{endpoint.port}{path}", body, headers=headers, timeout=60
    )


def v2_request(content, *, binary=True):
    file = InferInput("file", [1], "BYTES")
    file.set_data_from_numpy(np.array([content], object), binary_data=binary)
    return InferRequest(
        "hydrofleet", [file], parameters={"event": "7", "content_type": "np", "timeout": 5}
    )


def test_with_a_certificate_rest_and_grpc_take_only_tls(endpoint, tmp_path):
    serve = "serve", "--model=latest", "--port=0", "--grpc-port=0", f"--tls={tmp_path}"
    assert "must hold tls.crt" in hydrofleet(*serve, home=endpoint.home, status=2).stderr
    certificate, key = endpoint_certificate(Member(name="usv-1"))
    (tmp_path / "tls.crt").write_text(certificate)
    (tmp_path / "tls.key").write_text(key)
    with ExitStack() as stack:
        start(stack, command(*serve), log := tmp_path / "log", env=environment(endpoint.home))
        wait_until(lambda: "https://" in log.read_text())
        grpc_address, address = re.findall(r"127.0.0.1:\d+", log.read_text())
        assert requests.post(f"https://{address}{PREDICT}", TUG, verify=tmp_path / "tls.crt").ok
        with pytest.raises(requests.ConnectionError):
            requests.post(f"http://{address}{PREDICT}", TUG)
        trusted = grpc.ssl_channel_credentials(certificate.encode())
        with grpc.secure_channel(grpc_address, trusted) as channel:
            assert GRPCInferenceServiceStub(channel).ServerLive(ServerLiveRequest()).live
        with grpc.insecure_channel(grpc_address) as channel, pytest.raises(grpc.RpcError):
            GRPCInferenceServiceStub(channel).ServerLive(ServerLiveRequest())


def test_v1_v2_and_grpc_give_the_same_windows(endpoint):
    async def ask():
        url, text = f"http://127.0.0.1:{endpoint.port}", base64.b64encode(TUG).decode()
        v1, v2 = (InferenceRESTClient(RESTConfig(protocol=name)) for name in ("v1", "v2"))
        instances = {"instances": [{"b64": text}], "parameters": {"event": 7}}
        first = await v1.infer(url, instances, "hydrofleet", dict(AUTHORISED))
        rest = [
            await v2.infer(url, request, "hydrofleet", dict(AUTHORISED))
            for request in (v2_request(TUG), v2_request(text, binary=False))
        ]
        async with InferenceGRPCClient(endpoint.grpc) as client:
            assert await client.is_server_ready()
            assert await v2.is_server_ready(url)
            return first, [
                *rest,
                await client.infer(v2_request(TUG), headers=list(AUTHORISED.items())),
            ]

    expected = post(endpoint, TUG, f"{PREDICT}?event=7").json()["predictions"]
    first, others = asyncio.run(ask())
    assert first == {"predictions": expected}
    assert [window["scores"]["Tug"] > 0.5 for window in expected] == [True, True]
    for response in others:
        outputs = {output.name: output.as_numpy() for output in response.outputs}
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
        ("ModelInfer", v2_request(b"text").to_grpc(), AUTHORISED, "INVALID_ARGUMENT"),
        ("ModelInfer", v2_request(bytes(33 << 20)).to_grpc(), AUTHORISED, "RESOURCE_EXHAUSTED"),
        (
            "RepositoryModelUnload",
            RepositoryModelUnloadRequest(model_name="hydrofleet"),
            AUTHORISED,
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
    headers = AUTHORISED | {
        "inference-header-content-length": str(len(head)),
        "content-type": "application/octet-stream",
    }
    assert post(endpoint, head + b"12345678", INFER, headers).status_code == 400


def v2_document(**fields):
    file = {"name": "file", "shape": [1], "datatype": "BYTES"}
    return {"inputs": [file | {"data": [base64.b64encode(TUG).decode()]}], **fields}


@pytest.mark.parametrize("kind", [None, "application/json", "application/x-www-form-urlencoded"])
def test_null_and_unknown_parameters_are_ignored(endpoint, kind):
    parameters = {"event": None, "priority": 1, "headers": {"traceparent": "00"}}
    body = json.dumps(v2_document(parameters=parameters))
    response = post(endpoint, body, INFER, AUTHORISED | {"content-type": kind})
    windows = list(map(json.loads, response.json()["outputs"][2]["data"]))
    assert windows == post(endpoint, TUG).json()["predictions"]


def test_a_wrong_value_and_a_mistyped_query_are_still_refused(endpoint):
    body = json.dumps(v2_document(parameters={"Deadline_ms": "soon"}))
    assert "deadline_ms: " in post(endpoint, body, INFER).json()["error"]
    assert "evnt: " in post(endpoint, TUG, f"{PREDICT}?evnt=7").json()["error"]


@pytest.mark.parametrize("kind", ["application/json", "multipart/form-data", "text/plain"])
def test_a_malformed_post_gets_a_reason_and_leaves_no_traceback(endpoint, kind):
    paths = PREDICT, INFER, "/v1/models/other:predict", "/v1/models/hydrofleet:explain"
    for path, status in zip(paths, (400, 400, 404, 501), strict=True):
        for body in b"{", b"\xff\xfe", b"[" * 100_000, b'{"inputs": NaN}', TUG[:30]:
            response = post(endpoint, body, path, AUTHORISED | {"content-type": kind})
            assert (response.status_code, bool(response.json()["error"])) == (status, True)
    assert "Traceback" not in endpoint.log.read_text()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@settings(max_examples=25)
@given(JSON)
def test_no_json_value_in_any_field_is_an_error_of_the_server(endpoint, value):
    (file,) = v2_document()["inputs"]
    documents = [v2_document(**{name: value}) for name in ("id", "parameters", "inputs")]
    documents += [v2_document(inputs=[file | {name: value}]) for name in file]
    documents += [v2_document(parameters={name: value}) for name in ("event", "time")]
    for document in documents:
        assert post(endpoint, json.dumps(document), INFER).status_code in (200, 400)
    for document in {"instances": value}, {"instances": [{"b64": value}]}:
        assert post(endpoint, json.dumps(document)).status_code == 400
    assert "Traceback" not in endpoint.log.read_text()


def start_upload(endpoint, length=None):
    """A request whose body has yet to be sent, in chunks if it has no `length`."""
    connection = socket.create_connection(("127.0.0.1", endpoint.port), timeout=60)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
    framing = f"Content-Length: {length}" if length else "Transfer-Encoding: chunked"
    connection.sendall(f"{head}{framing}\r\n\r\n".encode())
    return connection


def test_too_large_a_body_and_too_long_a_queue_are_refused_at_once(endpoint):
    with start_upload(endpoint, 1 << 30) as huge:
        assert b" 413 " in huge.recv(20)
    with ExitStack() as waiting:
        for _ in range(MAX_WAITING):
            waiting.enter_context(start_upload(endpoint, 10))
        wait_until(lambda: post(endpoint, b"").status_code == 503)
        assert fetch(endpoint.port, "/v2/health/ready")[0] == 200
    wait_until(lambda: post(endpoint, TUG).ok)


def chunk(content):
    return b"%x\r\n%b\r\n" % (len(content), content)


def test_many_chunked_uploads_at_once_are_all_answered(endpoint):
    with ExitStack() as stack:
        uploads = [stack.enter_context(start_upload(endpoint)) for _ in range(12)]
        for upload in uploads:
            upload.sendall(chunk(TUG[:1_000]))
        assert post(endpoint, iter([TUG[:7], TUG[7:]])).json() == post(endpoint, TUG).json()
        for upload in uploads:
            upload.sendall(chunk(TUG[1_000:]) + chunk(b""))
            assert b" 200 " in upload.recv(20)


def test_chunks_count_towards_both_limits_as_they_arrive(endpoint):
    megabyte = chunk(bytes(1 << 20))
    with start_upload(endpoint) as upload:
        for _ in range((MAX_BODY_BYTES >> 20) + 1):
            upload.sendall(megabyte)
        assert b" 413 " in upload.recv(20)
    with start_upload(endpoint, MAX_BODY_BYTES), start_upload(endpoint, MAX_BODY_BYTES - len(TUG)):
        wait_until(lambda: post(endpoint, iter([TUG, b"0"])).status_code == 503)
        assert post(endpoint, iter([TUG])).ok
    wait_until(lambda: post(endpoint, TUG + b"0").ok)


def test_off_loopback_it_does_not_start_without_a_token():
    assert "HYDROFLEET_TOKEN" in hydrofleet("serve", "--host", "0.0.0.0", status=2).stderr


def test_a_request_under_way_is_answered_before_it_stops(endpoint):
    def has_stopped_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", endpoint.port))

    with start_upload(endpoint, len(TUG)) as connection:
        assert post(endpoint, TUG).ok
        endpoint.process.terminate()
        wait_until(has_stopped_listening)
        connection.sendall(TUG)
        assert b" 200 " in connection.recv(20)
    endpoint.process.communicate(timeout=30)
