"""Writing a round of review: excerpts of audio, and label tables for people to fill in."""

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
    """Write a round. In the result, "setting" is the `data.review` that `run` needs, if any."""
    root = data.parent if is_file(data) else data
    default = root / ROUNDS
    configured = locate(recipe.data.review) if recipe.data.review else default
    rounds = out or (configured if isinstance(configured, Path) else Path(ROUNDS))
    if not can_make(rounds):
        raise UserError(f"Cannot write in {rounds}. Name another folder with --out.")
    if recipe.data.review is None or configured == rounds:
        has_rounds = any(rounds.glob(f"*/{INDEX}"))
        recipe = with_settings(recipe, {"data.review": str(rounds) if has_rounds else None})
    pool = Pool.open(data, store, recipe, Bundle.open(bundle))
    picks = most_similar(pool, like, count) if like else most_informative(pool, count, recipe.seed)
    folder, rows = _write_picks(picks, rounds, pool.listing, pool.bundle.metadata.channel)
    return {
        "folder": folder and str(folder),
        "setting": None if address_of(rounds) == address_of(default) else str(rounds),
        "stretches": rows,
        "skipped": list(map(asdict, pool.listing.skipped)),
    }


def _write_picks(
    picks: Sequence[Pick], rounds: Path, listing: Listing, channel: int
) -> tuple[Path | None, list[dict[str, Any]]]:
    """Returns the round's folder, or None if no pick may be labelled, and a row for each pick."""
    taken = {folder.name for folder in (*listing.rounds, *rounds.glob("*"))}
    name = next(f"round-{n}" for n in itertools.count(1) if f"round-{n}" not in taken)
    rows = [
        {
            "audio": f"{name}-{number:03}.wav" if pick.status == "open" else None,
            "path": str(pick.sources[0].path),
            "start": pick.sources[0].start,
            "end": pick.sources[0].end,
            "status": pick.status,
            **pick.details,
        }
        for number, pick in enumerate(picks, 1)
    ]
    by_file = {row["audio"]: pick for row, pick in zip(rows, picks, strict=True) if row["audio"]}
    if not by_file:
        return None, rows
    with Store(rounds).writing(name) as folder:
        folder.mkdir()
        for file, pick in by_file.items():
            seconds = _write_audio(pick.sources[0], channel, folder / file)
            _write_tables(folder / file, seconds, pick)
        excerpts = {file: index_entry(pick.sources, listing.root) for file, pick in by_file.items()}
        tables = {table.name: table_hash(table) for table in sorted(folder.glob("*.txt"))}
        write_json(folder / INDEX, {"excerpts": excerpts, "tables": tables})
    return rounds / name, rows


def _write_audio(source: ExcerptSource, channel: int, path: Path) -> float:
    """Write an excerpt at its original rate, loud enough to listen to. Returns its seconds."""
    with source.path.open("rb") as stream, open_audio(stream) as sound:
        blocks = sound.blocks(source.channel or channel, source.start, source.end)
        samples = np.concatenate(list(blocks))
        rate = sound.rate
    samples -= samples.mean()
    write_wav(path, samples * (0.7 / max(np.abs(samples).max(), 1e-30)), rate, "PCM_24")
    return len(samples) / rate


def _write_tables(audio: Path, seconds: float, pick: Pick) -> None:
    """The predicted class has a separate column, so that it never becomes a label unchecked."""
    header = *RAVEN_HEADER, "Annotation", "Vessel", "Guess"
    line = raven_line(1, 1, 0, seconds, "", "", pick.details.get("guess", ""))
    write_lines([header, line], audio.with_suffix(".Table.1.selections.txt"), "\t")
    write_lines([("0.000", f"{seconds:.3f}", "?")], audio.with_suffix(".txt"), "\t")
