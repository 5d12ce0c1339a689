"""The endpoint against plain.py behind `mlflow models serve`. The clients share its cores.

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
from pathlib import Path

import grpc
import mlflow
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
    with socket.create_server(("127.0.0.1", 0)) as own:
        return own.getsockname()[1]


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
def ours(folder):
    port, other = free_port(), free_port()
    with running(
        [*HYDROFLEET, "serve", "--model", folder, "--port", port, "--grpc-port", other], port
    ) as server:
        yield port, other, server


@contextmanager
def baseline(folder, workers):
    with tempfile.TemporaryDirectory() as scratch:
        model, port = Path(scratch, "model"), free_port()
        signature = ModelSignature(Schema([ColSpec("binary", "wav")]))
        mlflow.pyfunc.save_model(model, "plain", folder, signature=signature, pip_requirements=[])
        serve = [
            sys.executable,
            "-m",
            "mlflow",
            "models",
            "serve",
            "-m",
            model,
            "--env-manager=local",
        ]
        variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(REPOSITORY / "benchmarks"),
            "OMP_NUM_THREADS": str(usable_cores() // workers),
        }
        with running(
            [*serve, "--host=127.0.0.1", f"--port={port}", f"--workers={workers}"],
            port,
            **variables,
        ) as server:
            yield port, server


def request(path, body, kind="audio/wav", length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


async def exchange(streams, message):
    """A client library would take much of the cores that are being measured."""
    reader, writer = streams
    writer.write(message)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    return int(head[9:12]), await reader.readexactly(
        int(head.split(b"content-length:")[1].split()[0])
    )


def over_http(port, message):
    async def client():
        streams = await asyncio.open_connection("127.0.0.1", port)

        async def ask():
            status, body = await exchange(streams, message)
            assert status == 200, body

        return ask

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
    """The median milliseconds, and requests a second."""
    asks, times = [await client() for _ in range(clients)], []
    await asyncio.gather(*(ask() for ask in asks))

    async def keep_asking(ask):
        while time.perf_counter() < started + seconds:
            before = time.perf_counter()
            await ask()
            times.append(time.perf_counter() - before)

    started = time.perf_counter()
    await asyncio.gather(*map(keep_asking, asks))
    return 1_000 * statistics.median(times), len(times) / (time.perf_counter() - started)


async def figures(client_for, short, long, server):
    await drive(client_for(short), CLIENTS, 1)  # every worker compiles librosa once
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
    bodies = [real_audio(WORK / "clip.wav", own).read_bytes() for own in (5, 300)]
    tried = []
    for workers in {1, usable_cores()}:
        with baseline(folder, workers) as (port, server):
            tried.append(await figures(lambda own: as_json(port, own), *bodies, server))
    # It gets the better of its two set-ups for each figure.
    best = [
        pick(own) for pick, own in zip((min, min, max, min), zip(*tried, strict=True), strict=True)
    ]
    print(
        f"{model}\n  MLflow: 5 s in {best[0]:.1f} ms, 5 minutes in {best[1]:.0f} ms, "
        f"{best[2]:.0f} a second, {best[3]:.0f} MB"
    )
    with ours(folder) as (port, other, server):
        clients = {
            "REST": lambda own: over_http(port, request(PREDICT, own)),
            "gRPC": lambda own: over_grpc(other, own),
        }
        for name, client_for in clients.items():
            short, long, rate, memory = await figures(client_for, *bodies, server)
            print(
                f"  {name}: 5 s in {short:.1f} ms ({best[0] / short:.1f}x), "
                f"5 minutes in {long:.0f} ms ({best[1] / long:.1f}x), "
                f"{rate:.0f} a second ({rate / best[2]:.1f}x), {memory:.0f} MB"
            )


async def overload(minutes):
    folder, generator = find_bundle(Store(home_of("default")), "latest"), random.Random(0)
    model, paths = load_model(folder), sorted(DATA.glob("esc10/*/*.ogg"))[::20]
    good = [(request(PREDICT, own.read_bytes()), model.predict(own)[0]) for own in paths]
    bad = {
        "junk": (request(PREDICT, generator.randbytes(50_000)), 400),
        "bad JSON": (request(PREDICT, b'{"instances": [' * 5_000, "application/json"), 400),
        "cut short": (request(PREDICT, paths[0].read_bytes()[:300]), 400),
        "oversized": (request(PREDICT, bytes(200_000), length=1 << 30), 413),
    }
    outcomes, times, memory = Counter(), defaultdict(list), []

    async def one(kind, message, expected):
        started = time.perf_counter()
        try:
            streams = await asyncio.open_connection("127.0.0.1", port)
            status, body = await exchange(streams, message)
            streams[1].close()
        except OSError, EOFError:
            status = "no answer"
        right = status == expected
        if status == 200 and kind == "good":
            (window,) = json.loads(body)["predictions"]
            gaps = (abs(own - window["scores"][name]) for name, own in expected["scores"].items())
            right = window["label"] == expected["label"] and max(gaps) < 1e-4
        outcomes[kind, status, "as it should" if right or status == 503 else "WRONG"] += 1
        times[status].append(time.perf_counter() - started)

    with ours(folder) as (port, _, server):
        capacity = statistics.fmean(
            [(await drive(over_http(port, own), CLIENTS, 1))[1] for own, _ in good[::4]]
        )
        started, sent = time.perf_counter(), 0
        async with asyncio.TaskGroup() as tasks:
            while (now := time.perf_counter() - started) < 60 * minutes:
                for _ in range(int(2 * capacity * now) - sent):
                    sent += 1
                    tasks.create_task(one("good", *generator.choice(good)))
                    if generator.random() < 0.1:
                        kind = generator.choice(list(bad))
                        tasks.create_task(one(kind, *bad[kind]))
                if now > 60 * len(memory) + 30:
                    memory.append(round(tree_mb(server.pid)))
                await asyncio.sleep(0.005)
        print(
            f"{2 * capacity:.0f} good requests a second; "
            f"still up: {server.poll() is None}; MB by minute: {memory}"
        )
    for key, count in sorted(outcomes.items(), key=str):
        print(" ", *key, count)
    for status, own in times.items():
        print(
            f"  {status}: median {1e3 * statistics.median(own):.0f} ms, "
            f"slowest {1e3 * max(own):.0f} ms"
        )


if __name__ == "__main__":
    for work in [overload(float(sys.argv[1]))] if sys.argv[1:] else map(compare, MODELS):
        asyncio.run(work)
