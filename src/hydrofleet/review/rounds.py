"""A round of review on disk: audio, and tables to fill in."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hydrofleet.bundle.loading import Bundle
from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import Recipe
from hydrofleet.data.labels.reviews import ROUNDS, ExcerptSource, index_entry, table_hash
from hydrofleet.data.recording import Listing
from hydrofleet.data.tree import INDEX
from hydrofleet.errors import UserError
from hydrofleet.inference.archive.tables import RAVEN_HEADER, raven_line, write_lines
from hydrofleet.media.audio_file import open_audio, write_wav
from hydrofleet.review.pool import Pool
from hydrofleet.review.selection import Pick, most_informative, most_similar
from hydrofleet.storage.formats import write_json
from hydrofleet.storage.locations import Location, address_of, is_file, locate
from hydrofleet.storage.store import Store
from hydrofleet.storage.writing import can_make


def write_round(
    data: Location,
    store: Store,
    recipe: Recipe,
    bundle: Path,
    *,
    count: int,
    like: Location | None = None,
    out: Path | None = None,
) -> dict[str, Any]:
    """Write a round. If `run` would not find it, "setting" is the `data.review` to give."""
    root = data.parent if is_file(data) else data
    usual = root / ROUNDS
    named = locate(recipe.data.review) if recipe.data.review else usual
    rounds = out or (named if isinstance(named, Path) else Path(ROUNDS))
    if not can_make(rounds):
        raise UserError(f"Cannot write in {rounds}. Name another folder with --out.")
    if recipe.data.review is None or named == rounds:
        recipe = with_settings(
            recipe, {"data.review": str(rounds) if any(rounds.glob(f"*/{INDEX}")) else None}
        )
    archive = Pool.open(data, store, recipe, Bundle.open(bundle))
    picks = (
        most_similar(archive, like, count)
        if like
        else most_informative(archive, count, recipe.seed)
    )
    folder, rows = _write_round(picks, rounds, archive.listing, archive.bundle.metadata.channel)
    return {
        "folder": folder and str(folder),
        "setting": None if address_of(rounds) == address_of(usual) else str(rounds),
        "stretches": rows,
        "skipped": list(map(asdict, archive.listing.skipped)),
    }


def _write_round(
    picks: Sequence[Pick], rounds: Path, listing: Listing, channel: int
) -> tuple[Path | None, list[dict[str, Any]]]:
    """Returns its new folder, if any pick may be labelled, and a row for each."""
    taken = {own.name for own in (*listing.rounds, *rounds.glob("*"))}
    name = next(own for own in (f"round-{n}" for n in itertools.count(1)) if own not in taken)
    rows = [
        {
            "audio": f"{name}-{number:03}.wav" if own.status == "open" else None,
            "path": str(own.sources[0].path),
            "start": own.sources[0].start,
            "end": own.sources[0].end,
            "status": own.status,
            **own.facts,
        }
        for number, own in enumerate(picks, 1)
    ]
    if not (
        handed := {row["audio"]: own for row, own in zip(rows, picks, strict=True) if row["audio"]}
    ):
        return None, rows
    with Store(rounds).writing(name) as folder:
        folder.mkdir()
        for file, pick in handed.items():
            seconds = _write_audio(pick.sources[0], channel, folder / file)
            _write_tables(folder / file, seconds, pick)
        excerpts = {file: index_entry(own.sources, listing.root) for file, own in handed.items()}
        tables = {own.name: table_hash(own) for own in sorted(folder.glob("*.txt"))}
        write_json(folder / INDEX, {"excerpts": excerpts, "tables": tables})
    return rounds / name, rows


def _write_audio(source: ExcerptSource, channel: int, path: Path) -> float:
    """At its own rate, and loud enough to listen to. Returns its seconds."""
    with source.path.open("rb") as stream, open_audio(stream) as sound:
        blocks = sound.blocks(source.channel or channel, source.start, source.end)
        samples = np.concatenate(list(blocks))
        rate = sound.rate
    samples -= samples.mean()
    write_wav(path, samples * (0.7 / max(np.abs(samples).max(), 1e-30)), rate, "PCM_24")
    return len(samples) / rate


def _write_tables(audio: Path, seconds: float, pick: Pick) -> None:
    """The model's guess is beside the label and never in it, so nothing is accepted unheard."""
    header = *RAVEN_HEADER, "Annotation", "Vessel", "Guess"
    line = raven_line(1, 1, 0, seconds, "", "", pick.facts.get("guess", ""))
    write_lines([header, line], audio.with_suffix(".Table.1.selections.txt"), "\t")
    write_lines([("0.000", f"{seconds:.3f}", "?")], audio.with_suffix(".txt"), "\t")
