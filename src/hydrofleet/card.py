"""What a bundle says of itself. Light to import, so that ingest can check an earlier version."""

from pathlib import Path

from pydantic import ValidationError

from hydrofleet.errors import UserError
from hydrofleet.formats import read_json
from hydrofleet.fusion.graphs import Edge
from hydrofleet.settings import Architecture, Events, FrontEnd, Fusion, Settings

CARD = "bundle.json"


class Card(Settings):
    classes: list[str]
    usvs: list[str]
    networks: list[int]  # for each USV, the number of its network
    models: list[Architecture]  # for each network
    widths: list[int]  # of each network's hidden features
    channel: int
    front_end: FrontEnd
    fusion: Fusion
    edges: list[Edge]
    events: Events
    split_by: str
    simulated: bool


def read_card(folder: Path) -> Card:
    if not (folder / CARD).is_file():
        raise UserError(f"{folder} holds no {CARD}, so it is not a whole model.")
    try:
        return Card.model_validate(read_json(folder / CARD))
    except ValidationError:
        raise UserError(
            f"This hydrofleet cannot read {folder / CARD}. Train the model again."
        ) from None
