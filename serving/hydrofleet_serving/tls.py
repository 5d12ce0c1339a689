"""The endpoint's TLS certificate, in the files of a Kubernetes TLS Secret."""

import ssl
from pathlib import Path
from typing import NamedTuple, Self

from hydrofleet.errors import UserError


class Certificate(NamedTuple):
    chain: Path
    key: Path

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        files = cls(folder / "tls.crt", folder / "tls.key")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(files.chain, files.key, "")
        except OSError as error:
            raise UserError(
                f"{folder} must hold tls.crt and its unencrypted tls.key, as PEM "
                f"({error.strerror}). On a cluster, run `hydrofleet setup` again."
            ) from None
        return files
