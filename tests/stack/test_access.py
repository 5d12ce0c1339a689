"""`hydrofleet setup` on each S3 server, and what its users may then do."""

import secrets
from io import BytesIO

import boto3
import pytest
import yaml
from botocore.exceptions import ClientError

from fleets import write_fleet
from helpers import hydrofleet
from hydrofleet.storage.s3 import S3Path
from hydrofleet_serving.deployment.s3_users import administering


def client_of(folder, secret):
    keys = yaml.safe_load((folder / f"keys/secrets/{secret}.yaml").read_text())["stringData"]
    return boto3.client("s3", **{name.lower(): keys[name] for name in keys if "AWS" in name})


def test_a_usv_reaches_only_its_uploads_the_models_and_its_report(server, tmp_path):
    store, recordings = (f"bucket-{secrets.token_hex(4)}" for _ in range(2))
    setup = "setup", write_fleet(tmp_path / "fleet.yaml"), f"--store=s3://{store}"
    hydrofleet(*setup, "--recordings=s3://fleet/earlier")
    usv = client_of(tmp_path, "hydrofleet-usv-2")
    hydrofleet(*setup, f"--recordings=s3://{recordings}")  # This keeps the keys, and moves a right.
    pipeline = client_of(tmp_path, "hydrofleet.pipeline")
    for key in "bundles/a/b", "ledger/a":
        pipeline.put_object(Bucket=store, Key=key)
    assert pipeline.list_objects_v2(Bucket=store, Prefix="bundles/a/")["KeyCount"] == 1
    S3Path(recordings, "labelled/a.wav").write_bytes(b"")

    usv.upload_fileobj(BytesIO(bytes(9 << 20)), recordings, "unlabelled/usv-2/a.wav")  # in parts
    usv.put_object(Bucket=store, Key="releases/reports/usv-2/report.json")
    usv.get_object(Bucket=store, Key="bundles/a/b")
    for action, bucket, key in [
        (usv.put_object, "fleet", "earlier/unlabelled/usv-2/a.wav"),
        (usv.put_object, recordings, "unlabelled/usv-1/a.wav"),
        (usv.delete_object, recordings, "unlabelled/usv-2/a.wav"),
        (usv.get_object, recordings, "labelled/a.wav"),
        (usv.put_object, store, "bundles/a/b"),
        (usv.put_object, store, "releases/announcement.json"),
        (usv.put_object, store, "releases/reports/usv-1/report.json"),
        (usv.get_object, store, "ledger/a"),
        (pipeline.put_object, recordings, "labelled/a.wav"),
    ]:
        with pytest.raises(ClientError, match="AccessDenied"):
            action(Bucket=bucket, Key=key)
    with pytest.raises(ClientError, match="AccessDenied"):
        usv.list_objects_v2(Bucket=store, Prefix="ledger/")

    with administering(set()) as users:
        users.remove("hydrofleet-usv-2")
    with pytest.raises(ClientError, match="InvalidAccessKeyId"):
        usv.get_object(Bucket=store, Key="bundles/a/b")


def test_wrong_keys_are_explained(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    failed = hydrofleet("setup", write_fleet(tmp_path / "fleet.yaml"), status=2)
    assert "the AWS keys are an administrator's" in failed.stderr
