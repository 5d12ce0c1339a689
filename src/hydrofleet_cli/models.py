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
_PULL_HELP = "Serve the version that `deploy` announces in this s3:// store, and follow changes."
_PERIOD_HELP = "Seconds between two looks for a new version, with --pull."
_TLS_HELP = "Serve over TLS, with the tls.crt and tls.key in this folder."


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
    pull: Annotated[str | None, Option(metavar="STORE", help=_PULL_HELP)] = None,
    pull_seconds: Annotated[
        float, Option(min=0.1, max=86_400, envvar="HYDROFLEET_PULL_SECONDS", help=_PERIOD_HELP)
    ] = 300,
    tls: Annotated[
        Path | None, Option(metavar="DIR", envvar="HYDROFLEET_TLS", help=_TLS_HELP)
    ] = None,
) -> None:
    """Serve one USV's predictions over HTTP, as a KServe endpoint."""
    from hydrofleet.fleet.file import read_fleet
    from hydrofleet.storage.s3 import SCHEME
    from hydrofleet_serving.link.membership import membership_of
    from hydrofleet_serving.tls import Certificate

    if not has_kserve():
        raise UserError(f"serve needs KServe. Add it with: {kserve_install_command()}")
    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"localhost|127(\.\d+){3}", host) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"{host} is not a loopback address, so it needs a token. "
            f"Set {TOKEN} to a secret of {_SHORTEST_TOKEN} characters or more."
        )
    if (key or addresses) and not (fleet or pull):
        raise UserError("--key and --listen are for joining a fleet. Add --fleet FILE.")
    if pull and (fleet or model != "champion" or not usv or not pull.startswith(SCHEME)):
        raise UserError(
            "--pull takes an s3:// store, needs --usv, and replaces --model and --fleet."
        )
    certificate = Certificate.in_folder(tls) if tls else None
    member = membership_of(read_fleet(fleet), usv, key, addresses or ()) if fleet else None
    predictor = None if pull else load_predictor(model, member.name if member else usv)
    # These imports are slow, so they follow the checks.
    from hydrofleet_serving import server
    from hydrofleet_serving.model import checked
    from hydrofleet_serving.pulling import Puller

    with listen(port, host) as listener:
        config = server.ListenerConfig(listener, grpc_port, token, certificate)
        if predictor:
            server.serve(checked(predictor), member, config, say)
        else:
            puller = Puller(str(pull), str(usv), key, addresses or (), pull_seconds, say)
            server.serve(*puller.first_model(), config, say, puller)
