"""Real S3 servers on loopback. `make test-stack` installs them."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from botocore.exceptions import BotoCoreError, ClientError

from hydrofleet import s3

KEY, SECRET = "hydrofleet-test", secrets.token_hex(16)


def free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


def minio(folder):
    port, console = free_ports(2)
    return port, [
        "minio",
        "server",
        folder,
        f"--address=127.0.0.1:{port}",
        f"--console-address=127.0.0.1:{console}",
    ]


def seaweedfs(folder):
    identity = {
        "name": KEY,
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{grpc}"
        for part in ("s3", "master", "volume", "filer")
        for grpc in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 200,
        "s3.port.iceberg": 0,
        "s3.config": folder / "s3.json",
    }
    return ports["s3.port"], [
        "weed",
        "server",
        "-s3",
        *(f"-{name}={value}" for name, value in options.items()),
    ]


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(own, marks=pytest.mark.xdist_group(own.__name__)) for own in (minio, seaweedfs)
    ],
)
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    port, command = request.param(folder)
    quiet = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(folder),
    }
    with (
        pytest.MonkeyPatch.context() as patch,
        (folder.parent / f"{folder.name}.log").open("w") as log,
        subprocess.Popen(
            command, env=os.environ | quiet, cwd=folder, stdout=log, stderr=log
        ) as process,
    ):
        for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_S3"))]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        s3.client.cache_clear()
        try:
            wait_until_writable(process)
            yield port
        finally:
            process.kill()


def wait_until_writable(process):
    deadline = time.monotonic() + 90
    while True:
        try:
            if not s3.client().list_buckets()["Buckets"]:
                s3.client().create_bucket(Bucket="fleet")
            return s3.client().put_object(Bucket="fleet", Key="ready", Body=b"yes")
        except (BotoCoreError, ClientError):
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.3)


@pytest.fixture
def prefix(server):
    s3.client.cache_clear()
    return s3.S3Path("fleet", secrets.token_hex(4))
