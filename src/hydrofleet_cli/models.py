"""The command that serves a model over HTTP and gRPC."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from hydrofleet.errors import UserError
from hydrofleet_cli.extras import has_kserve, kserve_install_command
from hydrofleet_cli.loopback import HOST, listen
from hydrofleet_cli.options import Model, Port, Usv
from hydrofleet_cli.output import say
from hydrofleet_cli.predict import load_predictor

TOKEN = "HYDROFLEET_TOKEN"
_SHORTEST_TOKEN = 16
_GRPC_HELP = "Also serve gRPC, on this port."
_HOST_HELP = f"The IPv4 address to listen on. Any address but loopback needs {TOKEN}."
_FLEET_HELP = "Join the fleet in this fleet file, and fuse predictions with its other USVs."
_KEY_HELP = "This USV's private key. Default: keys/USV.key beside the fleet file."
_LISTEN_HELP = "Where to listen for other USVs. Default: this USV's address in the fleet file."


def serve(
    model: Model = "champion",
    usv: Usv = None,
    port: Port = 8080,
    grpc_port: Annotated[int | None, Option(min=0, max=65_535, help=_GRPC_HELP)] = None,
    host: Annotated[str, Option(help=_HOST_HELP)] = HOST,
    fleet: Annotated[Path | None, Option(metavar="FILE", help=_FLEET_HELP)] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help=_KEY_HELP)] = None,
    addresses: Annotated[
        list[str] | None, Option("--listen", metavar="HOST:PORT", help=_LISTEN_HELP)
    ] = None,
) -> None:
    """Serve one USV's predictions over HTTP, as a KServe endpoint."""
    from hydrofleet.fleet.file import read_fleet
    from hydrofleet_serving.link.membership import membership_of

    if not has_kserve():
        raise UserError(f"serve needs KServe. Add it with: {kserve_install_command()}")
    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"localhost|127(\.\d+){3}", host) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"{host} is not a loopback address, so it needs a token. "
            f"Set {TOKEN} to a secret of {_SHORTEST_TOKEN} characters or more."
        )
    if (key or addresses) and not fleet:
        raise UserError("--key and --listen are for joining a fleet. Add --fleet FILE.")
    member = membership_of(read_fleet(fleet), usv, key, addresses or ()) if fleet else None
    predictor = load_predictor(model, member.name if member else usv)
    from hydrofleet_serving import server  # This import is slow, so it follows the checks.

    with listen(port, host) as listener:
        server.serve(predictor, member, server.ListenerConfig(listener, grpc_port, token), say)
