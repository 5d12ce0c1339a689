"""Whether a scheduled run has anything new to learn from. It lists files, and reads no audio."""

from dataclasses import astuple

from hydrofleet.data.listing import list_recordings
from hydrofleet.runs.fleet_config import fleet_of
from hydrofleet.runs.request import Request
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest, write_json
from hydrofleet.storage.locations import locate, version_of, visible_files
from hydrofleet.storage.store import open_store
from hydrofleet.tables.tracks import TRACKS
from hydrofleet.util.progress import log

_DATA_MODULES = (
    "data.dataset",
    "data.multiview",
    "data.splitting.groups",
    "data.shards",
    "data.splitting.partition",
)


def check_new_data(request: Request) -> str:
    """The entry that will mark this data as trained on, or "" if that entry exists."""
    recipe, data = request.load_recipe(), locate(request.data)
    listing, fleet = list_recordings(data, recipe), fleet_of(data, recipe)
    rows = [(version_of(item.path), repr(astuple(item)[1:])) for item in listing.recordings]
    tracks = locate(recipe.events.tracks) if recipe.events.tracks else listing.root / TRACKS
    folders = (locate(path) for path in (request.sonar, recipe.noise.folder) if path)
    other_files = [tracks, *(file for folder in folders for file in visible_files(folder).values())]
    fleet_config = fleet and ([(usv.name, usv.backbone) for usv in fleet.usvs], fleet.edges)
    code = code_hash("steps.ingest", "studies.in_process", *_DATA_MODULES)
    settings = recipe.model_dump(), request.usvs, fleet_config, code
    entry = f"trained/{digest(rows, list(map(version_of, other_files)), settings)}.json"
    if open_store(request.home, request.bucket).has(entry):
        log.info("no new data, so nothing to train")
        return ""
    log.info("the %d recordings or their settings have changed since the last run", len(rows))
    return entry


def mark_trained(entry: str, outcome: str) -> None:
    with open_store().writing(entry) as path:
        write_json(path, {"outcome": outcome})
