"""Creating the buckets on MinIO, and credentials that allow only what their owner needs."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from minio import Minio, MinioAdmin
from minio.credentials.providers import EnvAWSProvider
from minio.error import MinioException
from urllib3.exceptions import HTTPError

from hydrofleet.config.yaml_files import dump_yaml, read_yaml
from hydrofleet.errors import StorageError, UserError
from hydrofleet.fleet.file import Fleet
from hydrofleet.storage.atomic import atomic
from hydrofleet.storage.s3 import S3Path
from hydrofleet_serving.deployment import names
from hydrofleet_serving.deployment.manifests import Manifest

_READ = ["s3:GetObject"]
_WRITE = [*_READ, "s3:PutObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"]
_PIPELINE, _MLFLOW = "hydrofleet.pipeline", "hydrofleet.mlflow"  # no USV's name has a dot
_MAX_ITEMS = 10_000  # in a Secret's file

Statements = list[dict[str, Any]]


def set_up(fleet: Fleet, store: S3Path, recordings: S3Path) -> Path:
    """Write the Secrets and return their folder. A Secret that exists keeps its password."""
    folder = fleet.key_file("").parent / "secrets"
    policies = {
        _PIPELINE: _allow(store, [*_WRITE, "s3:DeleteObject"]) + _allow(recordings, _READ),
        _MLFLOW: _allow(store / "artifacts", _READ),
    }
    extras: dict[str, dict[str, str]] = {_PIPELINE: {}, _MLFLOW: {}}
    for usv in fleet.names:
        if not (key := fleet.key_file(usv)).is_file():
            raise UserError(f"No private key at {key}. Run `hydrofleet keys {fleet.path}`.")
        uploads = _allow(recordings / "unlabelled" / names.slug(usv), _WRITE)
        policies[names.object_name(usv)] = uploads + _allow(store / "bundles", _READ)
        extras[names.object_name(usv)] = {names.KEY_FILE: key.read_text()}
    admin = _connect({store.bucket, recordings.bucket})
    folder.mkdir(0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    for user, statements in policies.items():
        password = _write_secret(folder / f"{user}.yaml", user, extras[user])
        with _as_storage_error():
            admin.user_add(user, password)
            admin.policy_add(user, policy={"Version": "2012-10-17", "Statement": statements})
            admin.policy_set(user, user=user)
    return folder


def _allow(prefix: S3Path, actions: list[str]) -> Statements:
    bucket, keys = f"arn:aws:s3:::{prefix.bucket}", f"{prefix.key}/*".lstrip("/")
    listing = {
        "Action": ["s3:ListBucket"],
        "Resource": [bucket],
        "Condition": {"StringLike": {"s3:prefix": [keys]}},
    }
    return [
        {"Effect": "Allow", **grant}
        for grant in (listing, {"Action": actions, "Resource": [f"{bucket}/{keys}"]})
    ]


def _connect(buckets: set[str]) -> MinioAdmin:
    address = urlsplit(os.environ.get("AWS_ENDPOINT_URL", ""))
    if not (address.netloc and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        raise UserError(
            "Set AWS_ENDPOINT_URL to MinIO's address, and the AWS keys to its root keys."
        )
    options: dict[str, Any] = {"credentials": EnvAWSProvider(), "secure": address.scheme == "https"}
    with _as_storage_error():
        client = Minio(address.netloc, **options)
        for bucket in buckets:
            if not client.bucket_exists(bucket):
                client.make_bucket(bucket)
    return MinioAdmin(endpoint=address.netloc, **options)


def _write_secret(path: Path, user: str, extras: Mapping[str, str]) -> str:
    """Write the user's Secret, and return the password in it."""
    values = {"AWS_SECRET_ACCESS_KEY": secrets.token_hex(20)}
    if extras:
        values["HYDROFLEET_TOKEN"] = secrets.token_hex(20)
    if path.exists():
        values |= read_yaml(path, items=_MAX_ITEMS)["stringData"]
    namespace = "kubeflow" if user == _PIPELINE else names.NAMESPACE
    secret: Manifest = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": user, "namespace": namespace},
        "stringData": {**values, "AWS_ACCESS_KEY_ID": user, **extras},
    }
    with atomic(path.resolve()) as partial:
        partial.touch(0o600)
        partial.write_text(dump_yaml(secret))
    return values["AWS_SECRET_ACCESS_KEY"]


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except (MinioException, HTTPError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise StorageError(
            f"MinIO could not be set up: {reason}. Check that the AWS keys are MinIO's root keys."
        ) from None
