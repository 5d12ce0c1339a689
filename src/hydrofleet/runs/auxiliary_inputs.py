"""A run's inputs besides its recordings. Ingest stores them, so no later step needs the source."""

import hashlib
from collections.abc import Iterable

from hydrofleet.bundle.metadata import LEDGER, BundleMetadata, read_metadata
from hydrofleet.config.modality import AUDIO
from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import HUB_FILE, Recipe
from hydrofleet.data.recording import Recording
from hydrofleet.data.shards import store_recordings
from hydrofleet.data.sonar import SonarImages
from hydrofleet.data.splitting.ledger import Ledger, extend_ledger
from hydrofleet.data.tree import Tree
from hydrofleet.errors import UserError
from hydrofleet.registry.versions import bundle_entry
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.locations import is_file, locate, read_file
from hydrofleet.storage.store import Store

_MAX_WEIGHTS_BYTES = 1 << 32
_MAX_NOISE_FILES = 256


def store_sonar_images(images: SonarImages, store: Store) -> str:
    content = hashlib.sha256(b"".join(array.tobytes() for array in vars(images).values()))
    name = f"sonar/{content.hexdigest()[:32]}.safetensors"
    with store.writing(name) as path:
        images.save(path)
    return name


def store_sea_noise(recipe: Recipe, store: Store) -> list[str]:
    """Store an even sample of the files in `noise.folder`, and return their shards."""
    noise = recipe.noise
    if noise.kind != "sea" or not noise.folder or recipe.front_end.modality is not AUDIO:
        return []
    folder = locate(noise.folder)
    files = list(Tree.scan(folder).audio.values()) if folder.is_dir() else []
    files = files[:: 1 + len(files) // _MAX_NOISE_FILES]
    stored, _ = store_recordings(list(map(Recording, files)), store, recipe)
    if not stored:
        raise UserError(f"{folder} holds no usable audio. Set noise.folder to a folder of some.")
    return sorted({shard for item in stored for shard, _ in item.record.shards})


def with_earlier_pixels(recipe: Recipe, store: Store) -> Recipe:
    """A run that starts from a version keeps the size of its images."""
    if not recipe.start.version or recipe.front_end.pixels:
        return recipe
    earlier = read_metadata(store.path(bundle_entry(store, recipe.start.version))).front_end
    return with_settings(recipe, {"front_end.pixels": earlier.pixels})


def trained_by_start(recipe: Recipe, store: Store) -> set[str]:
    """The ledger keys that the version in `start.weights` trained on, if it names a version."""
    if not recipe.start.version:
        return set()
    ledger = read_json(store.path(bundle_entry(store, recipe.start.version)) / LEDGER)["sides"]
    return {key for key, split in ledger.items() if split == "train"}


def store_start(
    recipe: Recipe, backbones: Iterable[str], store: Store, ledger: Ledger
) -> tuple[str | None, Ledger]:
    """The entry that the starting weights come from, and the ledger of a model that has them."""
    start = recipe.start
    if start.version:
        entry = bundle_entry(store, start.version)
        metadata = read_metadata(store.path(entry))
        for backbone in {recipe.model.backbone, *backbones}:
            _require_same_backbone(metadata, with_settings(recipe, {"model.backbone": backbone}))
        return entry, _inherit_training_keys(trained_by_start(recipe, store), recipe, ledger)
    if not (start.imagenet and start.folder):
        return None, ledger
    file = locate(start.folder) / HUB_FILE
    if not is_file(file):
        raise UserError(f"{file} is missing. Set start.folder to a folder that holds {HUB_FILE}.")
    content = read_file(file, limit=_MAX_WEIGHTS_BYTES)
    name = f"supplied/{hashlib.sha256(content).hexdigest()[:32]}.safetensors"
    if not store.has(name):
        with store.writing(name) as path:
            path.write_bytes(content)
    return name, ledger


def _require_same_backbone(metadata: BundleMetadata, recipe: Recipe) -> None:
    nearest = max(metadata.models, key=lambda model: model.backbone == recipe.model.backbone)
    earlier = nearest.of_backbone(metadata.front_end)
    for name, value in recipe.model.of_backbone(recipe.front_end).items():
        if value != earlier[name]:
            raise UserError(
                f"Version {recipe.start.version} has {name} {earlier[name]}, and this recipe "
                f"{value}. Use the recipe that it was trained with, or change start.weights."
            )


def _inherit_training_keys(trained: set[str], recipe: Recipe, ledger: Ledger) -> Ledger:
    # A split by clip is marked as leaking already.
    if recipe.split.by != "clip" and any(ledger.get(key, "train") != "train" for key in trained):
        raise UserError(
            f"Version {recipe.start.version} trained on recordings or vessels that this run holds "
            "out, which would inflate the scores. Use its split, or change start.weights."
        )
    return extend_ledger(ledger, [sorted(trained)], ["train"])
