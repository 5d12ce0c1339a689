"""Compares the endpoint with plain.py behind `mlflow models serve`. Clients use the same cores.

    python benchmarks/endpoint.py [MINUTES]

With MINUTES it overloads the endpoint for that long instead, with bad requests mixed in.
"""

import asyncio
import base64
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import grpc
import mlflow
import numpy as np
from kserve.protocol.grpc.grpc_predict_v2_pb2 import InferTensorContents, ModelInferRequest
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import GRPCInferenceServiceStub
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from hydrofleet import load_model
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.store import Store
from hydrofleet.util.parallel import usable_cores
from measuring import DATA, HYDROFLEET, MODELS, REPOSITORY, WORK, home_of, real_audio, tree_mb

PREDICT = "/v1/models/hydrofleet:predict"
CLIENTS, SECONDS = 16, 3


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, port, **variables):
    with (
        (WORK / "server.log").open("w") as log,
        subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env=os.environ | variables,
            start_new_session=True,
        ) as server,
    ):
        try:
            while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.2)
            yield server
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@contextmanager
def endpoint(folder):
    port, grpc_port = free_port(), free_port()
    serve = [*HYDROFLEET, "serve", "--model", folder, "--port", port, "--grpc-port", grpc_port]
    with running(serve, port) as server:
        yield port, grpc_port, server


@contextmanager
def baseline(folder, workers):
    with tempfile.TemporaryDirectory() as scratch:
        model, port = Path(scratch, "model"), free_port()
        signature = ModelSignature(Schema([ColSpec("binary", "wav")]))
        mlflow.pyfunc.save_model(model, "plain", folder, signature=signature, pip_requirements=[])
        serve = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
        serve += ["-m", model, "--host=127.0.0.1", f"--port={port}", f"--workers={workers}"]
        variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(REPOSITORY / "benchmarks"),
            "OMP_NUM_THREADS": str(usable_cores() // workers),
        }
        with running(serve, port, **variables) as server:
            yield port, server


def request(path, body, kind="audio/wav", length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


async def exchange(streams, message):
    """Speaks HTTP directly, as a client library would take much of the server's CPU time."""
    reader, writer = streams
    writer.write(message)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    length = int(head.split(b"content-length:")[1].split()[0])
    return int(head[9:12]), await reader.readexactly(length)


def over_http(port, message):
    async def client():
        streams = await asyncio.open_connection("127.0.0.1", port)

        async def send():
            status, body = await exchange(streams, message)
            assert status == 200, body

        return send

    return client


def over_grpc(port, body):
    file = ModelInferRequest.InferInputTensor(
        name="file",
        datatype="BYTES",
        shape=[1],
        contents=InferTensorContents(bytes_contents=[body]),
    )
    message = ModelInferRequest(model_name="hydrofleet", inputs=[file])

    async def client():
        stub = GRPCInferenceServiceStub(
            grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
        )
        return lambda: stub.ModelInfer(message)

    return client


async def drive(client, clients, seconds=SECONDS):
    """Returns the median latency in milliseconds, and the requests a second."""
    senders, times = [await client() for _ in range(clients)], []
    await asyncio.gather(*(send() for send in senders))

    async def keep_sending(send):
        while time.perf_counter() < started + seconds:
            before = time.perf_counter()
            await send()
            times.append(time.perf_counter() - before)

    started = time.perf_counter()
    await asyncio.gather(*map(keep_sending, senders))
    return 1_000 * statistics.median(times), len(times) / (time.perf_counter() - started)


async def figures(client_for, short, long, server):
    await drive(client_for(short), CLIENTS, 1)  # Every worker compiles librosa's kernels.
    return (
        (await drive(client_for(short), 1))[0],
        (await drive(client_for(long), 1))[0],
        (await drive(client_for(short), CLIENTS))[1],
        tree_mb(server.pid),
    )


def as_json(port, body):
    document = {"dataframe_records": [{"wav": base64.b64encode(body).decode()}]}
    return over_http(
        port, request("/invocations", json.dumps(document).encode(), "application/json")
    )


async def compare(model):
    folder = find_bundle(Store(home_of(model)), "latest")
    short, long = (real_audio(WORK / "clip.wav", seconds).read_bytes() for seconds in (5, 300))
    results = []
    for workers in {1, usable_cores()}:
        with baseline(folder, workers) as (port, server):
            results.append(await figures(partial(as_json, port), short, long, server))
    # For each figure, MLflow gets the better of its two worker counts.
    best_short, best_long, _, best_memory = np.min(results, axis=0)
    best_rate = max(rate for _, _, rate, _ in results)
    print(
        f"{model}\n  MLflow: 5 s in {best_short:.1f} ms, 5 minutes in {best_long:.0f} ms, "
        f"{best_rate:.0f} a second, {best_memory:.0f} MB"
    )
    with endpoint(folder) as (port, grpc_port, server):
        clients = {
            "REST": lambda audio: over_http(port, request(PREDICT, audio)),
            "gRPC": partial(over_grpc, grpc_port),
        }
        for name, client_for in clients.items():
            short_ms, long_ms, rate, memory = await figures(client_for, short, long, server)
            print(
                f"  {name}: 5 s in {short_ms:.1f} ms ({best_short / short_ms:.1f}x), "
                f"5 minutes in {long_ms:.0f} ms ({best_long / long_ms:.1f}x), "
                f"{rate:.0f} a second ({rate / best_rate:.1f}x), {memory:.0f} MB"
            )


async def overload(minutes):
    folder, generator = find_bundle(Store(home_of("default")), "latest"), random.Random(0)
    model, paths = load_model(folder), sorted(DATA.glob("esc10/*/*.ogg"))[::20]
    good = [(request(PREDICT, path.read_bytes()), model.predict(path)[0]) for path in paths]
    bad = {
        "junk": (request(PREDICT, generator.randbytes(50_000)), 400),
        "bad JSON": (request(PREDICT, b'{"instances": [' * 5_000, "application/json"), 400),
        "cut short": (request(PREDICT, paths[0].read_bytes()[:300]), 400),
        "oversized": (request(PREDICT, bytes(200_000), length=1 << 30), 413),
    }
    outcomes, times, memory = Counter(), defaultdict(list), []

    async def send_and_check(kind, message, expected):
        started = time.perf_counter()
        try:
            streams = await asyncio.open_connection("127.0.0.1", port)
            status, body = await exchange(streams, message)
            streams[1].close()
        except OSError, EOFError:
            status = "no response"
        right = status == expected
        if status == 200 and kind == "good":
            (window,) = json.loads(body)["predictions"]
            gaps = (abs(p - window["scores"][name]) for name, p in expected["scores"].items())
            right = window["label"] == expected["label"] and max(gaps) < 1e-4
        outcomes[kind, status, "as it should" if right or status == 503 else "WRONG"] += 1
        times[status].append(time.perf_counter() - started)

    with endpoint(folder) as (port, _, server):
        capacity = statistics.fmean(
            [(await drive(over_http(port, message), CLIENTS, 1))[1] for message, _ in good[::4]]
        )
        started, sent = time.perf_counter(), 0
        async with asyncio.TaskGroup() as tasks:
            while (now := time.perf_counter() - started) < 60 * minutes:
                for _ in range(int(2 * capacity * now) - sent):
                    sent += 1
                    tasks.create_task(send_and_check("good", *generator.choice(good)))
                    if generator.random() < 0.1:
                        kind = generator.choice(list(bad))
                        tasks.create_task(send_and_check(kind, *bad[kind]))
                if now > 60 * len(memory) + 30:
                    memory.append(round(tree_mb(server.pid)))
                await asyncio.sleep(0.005)
        print(
            f"{2 * capacity:.0f} good requests a second; "
            f"still up: {server.poll() is None}; MB by minute: {memory}"
        )
    for key, count in sorted(outcomes.items(), key=str):
        print(" ", *key, count)
    for status, latencies in times.items():
        print(
            f"  {status}: median {1e3 * statistics.median(latencies):.0f} ms, "
            f"slowest {1e3 * max(latencies):.0f} ms"
        )


if __name__ == "__main__":
    for work in [overload(float(sys.argv[1]))] if sys.argv[1:] else map(compare, MODELS):
        asyncio.run(work)
