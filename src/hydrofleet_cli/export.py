"""The command that exports a model to ONNX."""

from typing import Annotated

from typer import Argument

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json, Model, Usv
from hydrofleet_cli.output import show, show_json


def export(
    out: Annotated[str, Argument(metavar="FILE", help="The file to write.")] = "hydrofleet.onnx",
    model: Model = "champion",
    usv: Usv = None,
    as_json: Json = False,
) -> None:
    """Write one USV's model as an ONNX file that takes a waveform and gives class scores."""
    from hydrofleet.bundle import export as exporting
    from hydrofleet.model import bundle_folder
    from hydrofleet.storage.locations import locate

    if not out.lower().endswith(".onnx"):
        raise UserError(f"{out} does not end in .onnx. To choose a version, use --model.")
    metadata = exporting.export(bundle_folder(model, usv), usv, locate(out))
    message = f"Wrote {out}: {metadata['usv']}, with the classes {', '.join(metadata['classes'])}."
    show_json({"path": out, **metadata}) if as_json else show(message)
