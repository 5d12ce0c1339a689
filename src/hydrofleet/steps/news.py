"""Whether a scheduled run has anything new to learn from. It lists files, and reads no audio."""

from dataclasses import astuple

from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.tracks import TRACKS
from hydrofleet.fingerprints import fingerprint
from hydrofleet.formats import digest, write_json
from hydrofleet.locations import locate, version_of, visible_files
from hydrofleet.progress import log
from hydrofleet.steps.crew import fleet_of
from hydrofleet.steps.ingest import Request
from hydrofleet.store import open_store

_DATA = "data.dataset", "data.events", "data.groups", "data.shards", "data.splits"


def look_for_news(request: Request) -> str:
    """The entry that will mark this data as trained on, or "" if it is there."""
    recipe, data = request.load_recipe(), locate(request.data)
    listing, fleet = list_recordings(data, recipe), fleet_of(data, recipe)
    rows = [(version_of(own.path), repr(astuple(own)[1:])) for own in listing.recordings]
    tracks = locate(recipe.events.tracks) if recipe.events.tracks else listing.root / TRACKS
    folders = (locate(own) for own in (request.sonar, recipe.noise.folder) if own)
    others = [tracks, *(file for own in folders for file in visible_files(own).values())]
    crew = fleet and ([(usv.name, usv.backbone) for usv in fleet.usvs], fleet.edges)
    code = fingerprint("steps.ingest", "steps.build", *_DATA)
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
