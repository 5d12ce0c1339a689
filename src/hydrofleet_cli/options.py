"""Options that several commands take."""

from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str, Argument(metavar="DATA", help="A folder, a manifest, an s3:// prefix or a fleet file.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
RecipeName = Annotated[str, Option("--recipe", help="quick, default, paper or a YAML file.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated."),
]
Sonar = Annotated[str | None, Option(metavar="DIR", help="Sonar images to pre-train on.")]
Usvs = Annotated[int, Option(min=1, max=256, help="The fleet's size, if the data names no USVs.")]
Model = Annotated[str, Option(help="champion, latest, a version, or its folder or s3:// address.")]
Usv = Annotated[str | None, Option(help="Whose network answers. Default: the first USV's.")]
Port = Annotated[int, Option(min=0, max=65_535, help="The port to listen at.")]
FleetFile = Annotated[
    str, Option("--fleet", metavar="FILE", help="The USVs, their backbones and links.")
]
Zone = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]ZONE",
        help="Of the times in file names, such as America/Vancouver or UTC-7. May be repeated.",
    ),
]
