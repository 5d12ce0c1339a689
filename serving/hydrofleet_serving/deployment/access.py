"""What the pipelines, MLflow and each USV may do on S3, and the Secrets with their credentials."""

import secrets
from pathlib import Path
from typing import Any

from hydrofleet.config.yaml_files import dump_yaml, read_yaml
from hydrofleet.errors import UserError
from hydrofleet.fleet.file import Fleet
from hydrofleet.fleet.members import Member
from hydrofleet.storage.atomic import atomic
from hydrofleet.storage.s3 import S3Path
from hydrofleet_serving.deployment import names
from hydrofleet_serving.deployment.certificates import endpoint_certificate
from hydrofleet_serving.deployment.channel import Channel
from hydrofleet_serving.deployment.s3_users import AccessKey, IamUsers, MinioUsers, administering

_READ = ["s3:GetObject"]
_WRITE = [*_READ, "s3:PutObject", "s3:*Upload*"]  # servers name the multipart actions differently
_PIPELINE, _MLFLOW = "hydrofleet.pipeline", "hydrofleet.mlflow"  # no USV's name has a dot
_KEY_ID, _KEY_SECRET = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
_MAX_ITEMS = 10_000  # in a Secret's file

Statements = list[dict[str, Any]]


def set_up(fleet: Fleet, store: S3Path, recordings: S3Path, *, usvs_only: bool = False) -> Path:
    """Write the Secrets and return their folder. A Secret that exists keeps its passwords."""
    for name in fleet.names:
        if not (key := fleet.key_file(name)).is_file():
            raise UserError(f"No private key at {key}. Run `hydrofleet keys {fleet.path}`.")
    folder = fleet.key_file("").parent / "secrets"
    with administering({store.bucket, recordings.bucket}) as users:
        folder.mkdir(0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        if not usvs_only:
            _set_up_shore(users, folder, store, recordings)
        certificates = []
        for usv in fleet.usvs:
            secret = _Secret(folder, names.object_name(usv.name))
            secret.grant(users, names.s3_user(usv.name), _usv_rights(usv, store, recordings))
            secret.values[names.KEY_FILE] = fleet.key_file(usv.name).read_text()
            secret.values.setdefault("HYDROFLEET_TOKEN", secrets.token_hex(20))
            if "tls.crt" not in secret.values:
                secret.values["tls.crt"], secret.values["tls.key"] = endpoint_certificate(usv)
            secret.write()
            certificates.append(secret.values["tls.crt"])
    (folder.parent / "endpoints.pem").write_text("".join(certificates))
    return folder


def _set_up_shore(
    users: MinioUsers | IamUsers, folder: Path, store: S3Path, recordings: S3Path
) -> None:
    pipeline = _Secret(folder, _PIPELINE, "kubeflow")
    rights = _allow(store, [*_WRITE, "s3:DeleteObject"]) + _allow(recordings, _READ)
    pipeline.grant(users, _PIPELINE, rights)
    pipeline.write()
    mlflow = _Secret(folder, _MLFLOW)
    key = mlflow.grant(users, _MLFLOW, [_listing(store), *_allow(store / "artifacts", _READ)])
    # MLflow is already running. Unlike a variable, a mounted file reaches it without a restart.
    mlflow.values["credentials"] = (
        f"[default]\naws_access_key_id = {key.id}\naws_secret_access_key = {key.secret}\n"
    )
    mlflow.write()


def _usv_rights(usv: Member, store: S3Path, recordings: S3Path) -> Statements:
    channel = Channel.of(store)
    return [
        *_allow(recordings / "unlabelled" / names.slug(usv.name), _WRITE),
        *_allow(store / "bundles", _READ),
        *_allow(channel.prefix, _READ),
        *_allow(channel.report_path(usv.name).parent, _WRITE),
    ]


def _allow(prefix: S3Path, actions: list[str]) -> Statements:
    access = {"Effect": "Allow", "Action": actions, "Resource": [_objects_arn(prefix)]}
    return [_listing(prefix), access]


def _listing(prefix: S3Path) -> dict[str, Any]:
    # Older SeaweedFS servers check a listing against the second resource.
    resources = [f"arn:aws:s3:::{prefix.bucket}", _objects_arn(prefix)]
    listing: dict[str, Any] = {
        "Effect": "Allow",
        "Action": ["s3:ListBucket"],
        "Resource": resources,
    }
    if prefix.key:
        listing["Condition"] = {"StringLike": {"s3:prefix": [f"{prefix.key}/*"]}}
    return listing


def _objects_arn(prefix: S3Path) -> str:
    return f"arn:aws:s3:::{prefix.bucket}/{(prefix / '*').key}"


class _Secret:
    """A Secret's manifest in `folder`, with any values that it already has."""

    def __init__(self, folder: Path, name: str, namespace: str = names.NAMESPACE) -> None:
        self.path, self.metadata = folder / f"{name}.yaml", {"name": name, "namespace": namespace}
        self.values: dict[str, str] = {}
        if self.path.exists():
            self.values |= read_yaml(self.path, items=_MAX_ITEMS)["stringData"]

    def grant(self, users: MinioUsers | IamUsers, user: str, rights: Statements) -> AccessKey:
        key = None
        if _KEY_ID in self.values:
            key = AccessKey(self.values[_KEY_ID], self.values[_KEY_SECRET])
        key = users.ensure(user, {"Version": "2012-10-17", "Statement": rights}, key)
        self.values[_KEY_ID], self.values[_KEY_SECRET] = key
        return key

    def write(self) -> None:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": self.metadata}
        with atomic(self.path.resolve()) as partial:
            partial.touch(0o600)
            partial.write_text(dump_yaml(secret | {"stringData": self.values}))
