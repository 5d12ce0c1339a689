"""A run's fleet file: finding it, checking the data against it, and the USVs' backbones."""

from collections.abc import Sequence
from statistics import mode

from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import BACKBONE_SETTINGS, Recipe
from hydrofleet.data.listing import is_fleet_file
from hydrofleet.data.recording import Recording
from hydrofleet.errors import UserError
from hydrofleet.fleet.file import Fleet, read_fleet
from hydrofleet.storage.locations import Location, locate
from hydrofleet.util.names import normalise_name
from hydrofleet.util.progress import log


def fleet_of(data: Location, recipe: Recipe) -> Fleet | None:
    if not recipe.fleet.file:
        return read_fleet(data) if is_fleet_file(data) else None
    fleet = read_fleet(locate(recipe.fleet.file))
    if not is_fleet_file(data) and any(usv.data for usv in fleet.usvs):
        log.info("the data that the fleet file names is not used, as the run was given %s", data)
    return fleet


def require_members(recordings: Sequence[Recording], fleet: Fleet) -> None:
    members = {"", *map(normalise_name, fleet.names)}
    usvs = {recording.usv for recording in recordings}
    if missing := sorted(usv for usv in usvs if normalise_name(usv) not in members):
        raise UserError(f"The data names {', '.join(missing)}. Add each to {fleet.path}.")


def with_backbones(recipe: Recipe, fleet: Fleet | None) -> tuple[Recipe, dict[str, str]]:
    """The recipe with the commonest backbone, and the USVs that have another."""
    if not fleet:
        return recipe, {}
    backbones = {usv.name: usv.backbone or recipe.model.backbone for usv in fleet.usvs}
    usv_with = {backbone: name for name, backbone in backbones.items()}
    for backbone, name in usv_with.items():
        try:
            with_settings(recipe, {"model.backbone": backbone})
            if backbone not in (*BACKBONE_SETTINGS, recipe.model.backbone):
                from hydrofleet.models.timm_backbone import timm_name  # slow to import

                timm_name(backbone)  # raises if timm has no such backbone
        except UserError as error:
            raise UserError(f"{fleet.path}, {name}: {error}") from None
    commonest = mode(backbones.values())
    others = {name: backbone for name, backbone in backbones.items() if backbone != commonest}
    if others and recipe.start.folder:
        raise UserError(f"start.folder holds one backbone's weights, and {fleet.path} has several.")
    return with_settings(recipe, {"model.backbone": commonest}), others
