"""S3 objects that behave enough like `pathlib.Path` to be read the same way.

No library does this. cloudpathlib downloads a whole object to open it. s3fs, which is behind
universal-pathlib, needs aiobotocore, which pins an older botocore. smart_open drops its buffer and
its connection at each seek back, and libsndfile seeks back all through a FLAC file.

boto3 is imported on first use, as it is slow to import and work on a disk does not need it.
"""

import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Self

from hydrofleet.errors import Damaged, StorageError

SCHEME = "s3://"
_ATTEMPTS = 6
_READ_AHEAD_BYTES = (1 << 16, 1 << 23)


@cache
def client() -> Any:
    """Credentials, region and endpoint come from boto3's usual chain."""
    import boto3
    from botocore.config import Config

    attempts = int(os.environ.get("AWS_MAX_ATTEMPTS", _ATTEMPTS))
    retries = {"mode": "standard", "total_max_attempts": attempts}
    return boto3.Session().client(
        "s3", config=Config(retries=retries, connect_timeout=10, max_pool_connections=32)
    )


@dataclass(frozen=True, order=True)
class S3Path:
    bucket: str
    key: str
    # The size and ETag, if a listing gave them. They save a HEAD request for each object.
    listed: tuple[int, str] | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        bucket, _, key = url[len(SCHEME) :].partition("/")
        return cls(bucket, key.strip("/"))

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(
            self.bucket, posixpath.normpath(posixpath.join("/", self.key, name)).strip("/")
        )

    @property
    def parent(self) -> Self:
        return self / ".."

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.bucket, *PurePosixPath(self.key).parts)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def head(self) -> tuple[int, str] | None:
        """The size and ETag, or None if there is no such object."""
        if self.listed or not self.key:
            return self.listed
        with self._translated_errors():
            try:
                response = client().head_object(Bucket=self.bucket, Key=self.key)
            except client().exceptions.ClientError as error:
                if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                    return None
                raise
        return response["ContentLength"], response["ETag"]

    def is_file(self) -> bool:
        return self.head() is not None

    def is_dir(self) -> bool:
        return next(self.objects(), None) is not None

    def objects(self, *, deep: bool = True) -> Iterator[Self]:
        """The objects under this prefix. Without `deep`, those in subfolders are left out."""
        prefix = f"{self.key}/" if self.key else ""
        with self._translated_errors():
            pages = client().get_paginator("list_objects_v2")
            delimiter = {} if deep else {"Delimiter": "/"}
            for page in pages.paginate(Bucket=self.bucket, Prefix=prefix, **delimiter):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):
                        yield type(self)(self.bucket, item["Key"], (item["Size"], item["ETag"]))

    def open(self, mode: str = "rb") -> BinaryIO:
        if not (head := self.head()):
            raise FileNotFoundError(str(self))
        return _RangedReader(self, *head)  # type: ignore[return-value]

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_latest(self, limit: int) -> bytes:
        """Read a small object in one request, which cannot fail because it is being replaced."""
        with self._translated_errors():
            response = client().get_object(Bucket=self.bucket, Key=self.key)
            if response["ContentLength"] > limit:
                raise Damaged(self)
            return response["Body"].read()

    def write_bytes(self, content: bytes) -> None:
        with self._translated_errors():
            client().put_object(Bucket=self.bucket, Key=self.key, Body=content)

    def age_seconds(self) -> float:
        """The time since the object was written, by the server's clock."""
        with self._translated_errors():
            return _age_seconds(client().head_object(Bucket=self.bucket, Key=self.key))

    def claim(self, *, stale_seconds: float) -> bool:
        """Create this object as a lock, or take over a stale lock. Only one claim can succeed."""
        address = {"Bucket": self.bucket, "Key": self.key}
        with self._translated_errors():
            try:
                condition = {"IfNoneMatch": "*"}
                if self.is_file():
                    lock = client().head_object(**address)
                    if _age_seconds(lock) < stale_seconds:
                        return False
                    condition = {"IfMatch": lock["ETag"]}
                client().put_object(**address, **condition, Body=os.urandom(16))
            except client().exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (404, 409, 412):
                    return False
                raise
        return True

    def upload(self, source: Path) -> None:
        with self._translated_errors():
            client().upload_file(str(source), self.bucket, self.key)

    def download(self, target: Path) -> None:
        with self._translated_errors():
            client().download_file(self.bucket, self.key, str(target))

    def unlink(self) -> None:
        with self._translated_errors():
            client().delete_object(Bucket=self.bucket, Key=self.key)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise StorageError(
                f"Cannot use {self}: {' '.join(str(error).split()).rstrip('.')}. Check the "
                "bucket's name, the AWS credentials and any AWS_ENDPOINT_URL."
            ) from None


def _age_seconds(head: Any) -> float:
    now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
    return (now - head["LastModified"]).total_seconds()


class _RangedReader(io.RawIOBase):
    """One version of an object, fetched in ranges that grow while it is read straight through."""

    def __init__(self, path: S3Path, size: int, etag: str) -> None:
        self.path, self.size, self.etag = path, size, etag
        self.position = self.cache_start = 0
        self.cache = b""
        self.failure: StorageError | None = None

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and self.position < self.size and not self.failure:
            if not 0 <= self.position - self.cache_start < len(self.cache):
                self._fetch()
            offset = self.position - self.cache_start
            part = self.cache[offset : offset + len(view) - filled]
            view[filled : filled + len(part)] = part
            filled += len(part)
            self.position += len(part)
        return filled

    def close(self) -> None:
        """Raise the error of any failed read, which libsndfile took for the end of the file."""
        super().close()
        if self.failure:
            raise self.failure

    def _fetch(self) -> None:
        from botocore.exceptions import HTTPClientError, IncompleteReadError

        length, max_length = _READ_AHEAD_BYTES
        if self.position == self.cache_start + len(self.cache):
            length = min(max_length, max(length, 8 * len(self.cache)))
        span = f"bytes={self.position}-{min(self.size, self.position + length) - 1}"
        self.cache_start, self.cache = self.position, b""
        request = {"Bucket": self.path.bucket, "Key": self.path.key, "IfMatch": self.etag}
        try:
            with self.path._translated_errors():
                for attempts_left in reversed(range(_ATTEMPTS)):
                    body = client().get_object(**request, Range=span)["Body"]
                    try:
                        self.cache = body.read()
                        return
                    # boto3 retries a request, but not a body that breaks off.
                    except (HTTPClientError, IncompleteReadError):
                        if not attempts_left:
                            raise
        except StorageError as error:
            self.failure = error
