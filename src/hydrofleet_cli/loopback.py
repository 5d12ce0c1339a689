"""Listening on this machine only."""

import socket

from hydrofleet.errors import UserError

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise UserError(
            f"Port {port} is taken or not allowed. Choose another with --port."
        ) from None
