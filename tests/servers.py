"""Real servers on loopback. `make test-stack` installs them."""

import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from hydrofleet.storage import s3

KEY, SECRET = "hydrofleet-test", secrets.token_hex(16)


def free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


def minio(folder):
    port, console = free_ports(2)
    addresses = f"--address=127.0.0.1:{port}", f"--console-address=127.0.0.1:{console}"
    return port, ["minio", "server", folder, *addresses]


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
        "s3.iam.readOnly": "false",
        "s3.config": folder / "s3.json",
    }
    flags = (f"-{name}={value}" for name, value in options.items())
    return ports["s3.port"], ["weed", "server", "-s3", *flags]


@contextmanager
def s3_server(kind, folder):
    port, command = kind(folder)
    variables = {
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
            command, env=os.environ | variables, cwd=folder, stdout=log, stderr=log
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
            yield port, process
        finally:
            process.kill()


def wait_until_writable(process):
    deadline = time.monotonic() + 90
    while True:
        try:
            if not s3.client().list_buckets()["Buckets"]:
                s3.client().create_bucket(Bucket="fleet")
            return s3.client().put_object(Bucket="fleet", Key="ready", Body=b"yes")
        except BotoCoreError, ClientError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.3)


@contextmanager
def postgresql():
    (port,) = free_ports(1)
    # PostgreSQL refuses to run as root. A new user namespace gives root another id.
    runner = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        create = ["initdb", f"{folder}/data", "-U", "fleet", "-A", "scram-sha-256", "--no-sync"]
        with tempfile.NamedTemporaryFile("w") as secret:
            print(SECRET, file=secret, flush=True)
            subprocess.run([*runner, *create, f"--pwfile={secret.name}"], check=True)
        serve = ["postgres", "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with subprocess.Popen([*runner, *serve]) as server:
            try:
                yield wait_for_database(
                    f"postgresql://fleet:{SECRET}@127.0.0.1:{port}/postgres", server
                )
            finally:
                server.send_signal(signal.SIGINT)


def wait_for_database(address, server):
    deadline = time.monotonic() + 30
    while True:
        try:
            psycopg.connect(address).close()
            return address
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def start(stack, command, log, **options):
    """Starts a process, which is killed with its children when `stack` closes."""
    with log.open("a") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, start_new_session=True, **options
        )
    stack.callback(stop, process)
    return process


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
