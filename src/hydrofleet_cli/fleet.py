"""The command that makes the keys with which USVs authenticate each other."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

from typer import Argument, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json
from hydrofleet_cli.output import say, show_json, show_table


def keys(
    path: Annotated[Path, Argument(metavar="FLEET", help="The fleet file, created if missing.")],
    usvs: Annotated[
        int | None, Option(min=1, max=256, help="The number of USVs in a new file. Default: 3.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a fleet file, and make keys for the USVs that have none."""
    from hydrofleet.fleet.enrol import enrol, start_fleet
    from hydrofleet.fleet.file import SUFFIXES, read_fleet

    if not path.exists():
        if path.suffix.lower() not in SUFFIXES:
            raise UserError(f"No file {path}. Give a new fleet file a name such as fleet.yaml.")
        start_fleet(path, usvs or 3)
        say(f"Wrote {path}, for USVs on this machine.")
    fleet = read_fleet(path)
    if usvs not in (None, len(fleet.usvs)):
        raise UserError(f"{path} has {len(fleet.usvs)} USVs. Edit it, and drop --usvs.")
    enrolled = enrol(fleet)
    rows = [
        {
            "name": usv.name,
            "guid": str(UUID(bytes=usv.key.guid)),
            "new_key": str(fleet.key_file(usv.name)) if enrolled.get(usv.name) else None,
        }
        for usv in read_fleet(path).usvs
        if usv.key
    ]
    if as_json:
        show_json({"usvs": rows})
    else:
        cells = ((row["name"], row["guid"], row["new_key"] or "") for row in rows)
        show_table(("USV", "GUID", "new key"), cells)
    for name, is_new in enrolled.items():
        if not is_new:
            say(f"{name} keeps its old key. To replace it, delete {fleet.key_file(name)} as well.")
    if enrolled:
        say(f"Copy {path} to every USV, and each private key to its own USV only.")
