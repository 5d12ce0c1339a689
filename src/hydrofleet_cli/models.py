"""Commands that use a trained model."""

import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.locations import is_file, locate
from hydrofleet.s3 import S3Path
from hydrofleet.store import open_store
from hydrofleet_cli.loopback import HOST, listen
from hydrofleet_cli.options import Json, Model, Port, Usv
from hydrofleet_cli.output import say, show, show_json

if TYPE_CHECKING:
    from hydrofleet.predictor import Predictor

TOKEN = "HYDROFLEET_TOKEN"
_SHORTEST_TOKEN = 16


def predict(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Audio files, or images for a model of images.")
    ],
    model: Model = "champion",
    usv: Usv = None,
    as_json: Json = False,
) -> None:
    """Label recordings, five seconds at a time."""

    for name in files:
        if not is_file(locate(name)):
            raise UserError(f"{name} is not a file. Give predict one or more files.")
    predictor = _load(model, usv)
    failed = False
    for name in files:
        try:
            with locate(name).open("rb") as stream:
                for window in predictor.label(stream, partial(_warn, name)):
                    if as_json:
                        show_json({"path": name, **window})
                    else:
                        show(f"{name}  {describe(window)}")
        except (UnusableFile, PermissionError) as error:
            say(f"Error: {name}: {error}.")
            failed = True
    if failed:
        raise Exit(2)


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

    token = os.environ.get(TOKEN, "").strip()
    if not re.fullmatch(r"localhost|127(\.\d+){3}", host) and len(token) < _SHORTEST_TOKEN:
        raise UserError(
            f"Off loopback, set {TOKEN} to a secret of {_SHORTEST_TOKEN} characters or more."
        )
    if (key or addresses) and not fleet:
        raise UserError("--key and --listen are for joining a fleet. Add --fleet FILE.")
    member = membership_of(read_fleet(fleet), usv, key, addresses or ()) if fleet else None
    predictor = _load(model, member.name if member else usv)
    from hydrofleet_serving import server

    with listen(port, host) as listener:
        server.serve(predictor, member, server.Doors(listener, grpc_port, token), say)


def describe(window: dict[str, Any]) -> str:
    span = f"{window['start']:8.1f} to {window['end']:.1f} s  " if window["end"] else ""
    line = span + window["label"]
    score = window["scores"].get(window["label"])  # `unknown` has none
    return line if score is None else f"{line}  {score:.2f}"


def _warn(name: str, fault: str) -> None:
    say(f"Warning: {name}: {fault}.")


def _load(model: str, usv: str | None) -> "Predictor":
    if isinstance(source := locate(model), S3Path):
        from hydrofleet.on_board import fetch_part

        folder = fetch_part(source, usv, open_store(bucket=""))
    else:
        from hydrofleet.registry import find_bundle

        folder = find_bundle(open_store(), model)

    from hydrofleet.bundle import Bundle
    from hydrofleet.predictor import Predictor

    predictor = Predictor(Bundle.open(folder), usv)
    if predictor.card.simulated:
        say("This model was trained on simulated data, and knows no real ships.")
    return predictor
