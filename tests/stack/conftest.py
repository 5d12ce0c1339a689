import secrets

import pytest

from hydrofleet.storage import s3
from servers import minio, s3_server, seaweedfs


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(kind, marks=pytest.mark.xdist_group(kind.__name__))
        for kind in (minio, seaweedfs)
    ],
)
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with s3_server(request.param, folder) as (port, _):
        yield port


@pytest.fixture
def prefix(server):
    s3.client.cache_clear()
    return s3.S3Path("fleet", secrets.token_hex(4))
