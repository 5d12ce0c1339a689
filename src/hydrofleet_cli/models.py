"""Commands that use a trained model."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.extras import has_kserve, kserve_install_command
from hydrofleet_cli.loopback import HOST, listen
from hydrofleet_cli.options import Json, Model, Port, Usv
from hydrofleet_cli.output import say, show, show_json

if TYPE_CHECKING:
    from hydrofleet.inference.predictor import Predictor

TOKEN = "HYDROFLEET_TOKEN"
_SHORTEST_TOKEN = 16


def export(
    out: Annotated[str, Argument(metavar="FILE")] = "hydrofleet.onnx",
    model: Model = "champion",
    usv: Usv = None,
    as_json: Json = False,
) -> None:
    """Write one USV's model as one ONNX file, from waveform to scores."""
    from hydrofleet.bundle import export as exporting
    from hydrofleet.model import bundle_folder
    from hydrofleet.storage.locations import locate

    if not out.lower().endswith(".onnx"):
        raise UserError(f"{out} does not end in .onnx. To choose a version, use --model.")
    facts = exporting.export(bundle_folder(model, usv), usv, locate(out))
    if as_json:
        show_json({"path": out, **facts})
    else:
        show(f"Wrote {out}: {facts['usv']}, with the classes {', '.join(facts['classes'])}.")


def serve(
    model: Model = "champion",
    usv: Usv = None,
    port: Port = 8080,
    grpc_port: Annotated[
        int | None, Option(min=0, max=65_535, help="Also speak gRPC, here.")
    ] = None,
    host: Annotated[str, Option(help=f"An IPv4 address. Off loopback it takes {TOKEN}.")] = HOST,
    fleet: Annotated[Path | None, Option(metavar="FILE", help="The fleet to join.")] = None,
    key: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its private key. Default: keys/USV.key by the fleet file."),
    ] = None,
    addresses: Annotated[
        list[str] | None,
        Option("--listen", metavar="HOST:PORT", help="For the link, if not the fleet file's."),
    ] = None,
) -> None:
    """Serve one USV's KServe endpoint, and fuse with its fleet."""
    from hydrofleet.fleet.file import read_fleet
    from hydrofleet_serving.link.membership import membership_of

    if not has_kserve():
        raise UserError(f"serve needs KServe. Add it with: {kserve_install_command()}")
    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"localhost|127(\.\d+){3}", host) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"Off loopback, set {TOKEN} to a secret of {_SHORTEST_TOKEN} characters or more."
        )
    if (key or addresses) and not fleet:
        raise UserError("--key and --listen are for joining a fleet. Add --fleet FILE.")
    member = membership_of(read_fleet(fleet), usv, key, addresses or ()) if fleet else None
    predictor = load(model, member.name if member else usv)
    from hydrofleet_serving import server

    with listen(port, host) as listener:
        server.serve(predictor, member, server.ListenerConfig(listener, grpc_port, token), say)


def load(model: str, usv: str | None) -> Predictor:
    from hydrofleet.inference.predictor import Predictor
    from hydrofleet.model import bundle_folder

    predictor = Predictor(bundle_folder(model, usv), usv)
    if predictor.metadata.simulated:
        say("This model was trained on simulated data, and knows no real ships.")
    return predictor
