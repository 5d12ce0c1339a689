"""Commands that use a trained model."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from hydrofleet.errors import UserError
from hydrofleet.store import open_store
from hydrofleet_cli.loopback import listen
from hydrofleet_cli.options import Json, Model, Port, Usv
from hydrofleet_cli.output import say, show, show_json

if TYPE_CHECKING:
    from hydrofleet.predictor import Predictor


def predict(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Audio files, at any sample rate.")
    ],
    model: Model = "champion",
    usv: Usv = None,
    as_json: Json = False,
) -> None:
    """Label recordings, five seconds at a time."""
    from hydrofleet.locations import is_file, locate
    from hydrofleet.sound import UnusableAudio, open_sound

    for name in files:
        if not is_file(locate(name)):
            raise UserError(f"{name} is not a file. Give predict one or more audio files.")
    predictor = _load(model, usv)
    failed = False
    for name in files:
        try:
            with locate(name).open("rb") as stream, open_sound(stream) as sound:
                for window in predictor.label(sound):
                    if as_json:
                        show_json({"path": name, **window})
                    else:
                        show(f"{name}  {describe(window)}")
            for fault in sound.faults:
                say(f"Warning: {name}: {fault}.")
        except (UnusableAudio, PermissionError) as error:
            say(f"Error: {name}: {error}.")
            failed = True
    if failed:
        raise Exit(2)


def serve(model: Model = "champion", usv: Usv = None, port: Port = 8080) -> None:
    """Serve one USV's KServe endpoint, on loopback."""
    predictor = _load(model, usv)
    from hydrofleet_serving import server

    with listen(port) as listener:
        server.serve(predictor, listener, lambda url: say(f"Serving {predictor.usv} at {url}"))


def describe(window: dict[str, Any]) -> str:
    line = f"{window['start']:8.1f} to {window['end']:.1f} s  {window['label']}"
    score = window["scores"].get(window["label"])  # `unknown` has none
    return line if score is None else f"{line}  {score:.2f}"


def _load(model: str, usv: str | None) -> "Predictor":
    from hydrofleet.registry import find_bundle

    folder = find_bundle(open_store(), model)

    from hydrofleet.bundle import Bundle
    from hydrofleet.predictor import Predictor

    predictor = Predictor(Bundle.open(folder), usv)
    if predictor.card.simulated:
        say("This model was trained on simulated data, and knows no real ships.")
    return predictor
