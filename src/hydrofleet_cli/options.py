"""Options that several commands take."""

from typing import Annotated

from typer import Argument, Option

RECIPE_HELP = "The settings: quick, default, paper or a YAML file."
_DATA_HELP = "The data set: a folder, a manifest, an s3:// prefix or a fleet file."
_MODEL_HELP = "champion, latest, a version number, or a bundle's folder or s3:// address."
_USVS_HELP = "The number of USVs, if neither the data nor a fleet file names them."
_FLEET_HELP = "The fleet file, which lists the USVs, their backbones and their links."
_SET_HELP = "Change one setting of the recipe. May be repeated."
_ZONE_HELP = (
    "The time zone of the times in file names, such as America/Vancouver or UTC-7. "
    "May be repeated. Default: UTC."
)

Data = Annotated[str, Argument(metavar="DATA", help=_DATA_HELP)]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
RecipeName = Annotated[str, Option("--recipe", help=RECIPE_HELP)]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_SET_HELP)]
Sonar = Annotated[str | None, Option(metavar="DIR", help="Sonar images to pre-train on.")]
Usvs = Annotated[int, Option(min=1, max=256, help=_USVS_HELP)]
Model = Annotated[str, Option(help=_MODEL_HELP)]
RegisteredModel = Annotated[str, Option(help="champion, latest or a version number.")]
Usv = Annotated[str | None, Option(help="The USV whose network to use. Default: the first.")]
Port = Annotated[int, Option(min=0, max=65_535, help="The port to listen on. 0 picks a free one.")]
FleetFile = Annotated[str, Option("--fleet", metavar="FILE", help=_FLEET_HELP)]
Zone = Annotated[list[str] | None, Option(metavar="[NAME=]ZONE", help=_ZONE_HELP)]
Workers = Annotated[
    int, Option(min=1, max=64, help="The number of tasks that share the work. Two run at a time.")
]
