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

_DATA = (
    "data.dataset",
    "data.multiview",
    "data.splitting.groups",
    "data.shards",
    "data.splitting.partition",
)


def check_new_data(request: Request) -> str:
    """The entry that will mark this data as trained on, or "" if it is there."""
    recipe, data = request.load_recipe(), locate(request.data)
    listing, fleet = list_recordings(data, recipe), fleet_of(data, recipe)
    rows = [(version_of(own.path), repr(astuple(own)[1:])) for own in listing.recordings]
    tracks = locate(recipe.events.tracks) if recipe.events.tracks else listing.root / TRACKS
    folders = (locate(own) for own in (request.sonar, recipe.noise.folder) if own)
    others = [tracks, *(file for own in folders for file in visible_files(own).values())]
    crew = fleet and ([(usv.name, usv.backbone) for usv in fleet.usvs], fleet.edges)
    code = code_hash("steps.ingest", "studies.in_process", *_DATA)
    settings = recipe.model_dump(), request.usvs, crew, code
    entry = f"trained/{digest(rows, list(map(version_of, others)), settings)}.json"
    if open_store(request.home, request.bucket).has(entry):
        log.info("no new data, so nothing to train")
        return ""
    log.info("%d recordings, or their settings, are not as they were last time", len(rows))
    return entry


def mark_trained(entry: str, outcome: str) -> None:
    with open_store().writing(entry) as path:
        write_json(path, {"outcome": outcome})
