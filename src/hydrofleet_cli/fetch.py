"""The command that downloads public data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json
from hydrofleet_cli.output import say, show, show_json


def fetch(
    name: Annotated[str, Argument(metavar="deepship|sctd", help="The data set to download.")],
    folder: Annotated[
        Path | None,
        Argument(metavar="[DIR]", help="Where to put it. Default: ./deepship or ./sctd."),
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A server to download from in place of GitHub.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Download the public part of a benchmark from its authors. Run it again to resume."""
    from hydrofleet.data import downloads

    if not (source := downloads.SOURCES.get(name.lower())):
        raise UserError(f"No data set {name!r}. Choose from {', '.join(downloads.SOURCES)}.")
    folder = folder or Path(name.lower())
    (say if as_json else show)(source.terms)
    files = downloads.fetch(source, folder, mirror and mirror.rstrip("/"))
    if as_json:
        show_json({"folder": str(folder), "files": files, "terms": source.terms})
    else:
        show(f"{files} files are in {folder}.")
