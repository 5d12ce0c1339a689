"""Opens a server's socket, on loopback by default."""

import socket

from hydrofleet.errors import UserError

HOST = "127.0.0.1"


def listen(port: int, host: str = HOST) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise UserError(
            f"Cannot listen at {host}, port {port} ({error.strerror}). Choose another with --port."
        ) from None
