"""Creating buckets and users: on MinIO through its SDK, and on SeaweedFS or AWS through IAM."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from minio import MinioAdmin
from minio.credentials.providers import EnvAWSProvider
from minio.error import MinioException
from urllib3.exceptions import HTTPError

from hydrofleet.errors import StorageError
from hydrofleet.storage import s3
from hydrofleet.storage.formats import digest

Policy = dict[str, Any]


class AccessKey(NamedTuple):
    id: str
    secret: str


class MinioUsers:
    def __init__(self) -> None:
        address = urlsplit(s3.client().meta.endpoint_url)
        self.admin = MinioAdmin(
            endpoint=address.netloc, credentials=EnvAWSProvider(), secure=address.scheme == "https"
        )

    def ensure(self, user: str, policy: Policy, key: AccessKey | None) -> AccessKey:
        """Create or update the user, and return its key, which is `key` if that can be kept."""
        key = AccessKey(user, key.secret if key else secrets.token_hex(20))
        self.admin.user_add(*key)
        self.admin.policy_add(user, policy=policy)
        self.admin.policy_set(user, user=user)
        return key

    def remove(self, user: str) -> None:
        self.admin.user_remove(user)
        self.admin.policy_remove(user)


class IamUsers:
    def __init__(self) -> None:
        self.iam = boto3.Session().client("iam")

    def ensure(self, user: str, policy: Policy, key: AccessKey | None) -> AccessKey:
        """As `MinioUsers.ensure`, but the server chooses any new key."""
        with suppress(self.iam.exceptions.EntityAlreadyExistsException):
            self.iam.create_user(UserName=user)
        # Older SeaweedFS servers get inline policies wrong, and cannot change a managed one.
        name, earlier = f"hydrofleet-{digest(user, policy)}", self._policies(user)
        if not earlier.pop(name, None):
            created = self.iam.create_policy(PolicyName=name, PolicyDocument=json.dumps(policy))
            self.iam.attach_user_policy(UserName=user, PolicyArn=created["Policy"]["Arn"])
        self._delete_policies(user, earlier)
        if key and key.id in self._key_ids(user):
            return key
        self._delete_keys(user)
        created = self.iam.create_access_key(UserName=user)["AccessKey"]
        return AccessKey(created["AccessKeyId"], created["SecretAccessKey"])

    def remove(self, user: str) -> None:
        self._delete_keys(user)
        self._delete_policies(user, self._policies(user))
        self.iam.delete_user(UserName=user)

    def _policies(self, user: str) -> dict[str, str]:
        attached = self.iam.list_attached_user_policies(UserName=user)["AttachedPolicies"]
        return {policy["PolicyName"]: policy["PolicyArn"] for policy in attached}

    def _delete_policies(self, user: str, policies: dict[str, str]) -> None:
        for arn in policies.values():
            self.iam.detach_user_policy(UserName=user, PolicyArn=arn)
            self.iam.delete_policy(PolicyArn=arn)

    def _key_ids(self, user: str) -> list[str]:
        keys = self.iam.list_access_keys(UserName=user)["AccessKeyMetadata"]
        return [key["AccessKeyId"] for key in keys]

    def _delete_keys(self, user: str) -> None:
        for key_id in self._key_ids(user):
            self.iam.delete_access_key(UserName=user, AccessKeyId=key_id)


@contextmanager
def administering(buckets: set[str]) -> Iterator[MinioUsers | IamUsers]:
    """Create any of `buckets` that is missing, and yield the users of the same server."""
    try:
        listing = s3.client().list_buckets()
        for bucket in buckets - {bucket["Name"] for bucket in listing["Buckets"]}:
            s3.client().create_bucket(Bucket=bucket)
        server = listing["ResponseMetadata"]["HTTPHeaders"].get("server")
        yield MinioUsers() if server == "MinIO" else IamUsers()
    except (BotoCoreError, ClientError, MinioException, HTTPError) as error:
        reason = " ".join(str(error).split())[:300].rstrip(".")
        server = os.environ.get("AWS_ENDPOINT_URL", "AWS")
        raise StorageError(
            f"The buckets and users on {server} could not be set up: {reason}. Check "
            "AWS_ENDPOINT_URL, and that the AWS keys are an administrator's."
        ) from None
