"""The command that labels recordings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.models import load
from hydrofleet_cli.options import Json, Model, Usv, Zone
from hydrofleet_cli.output import say, show, show_json

if TYPE_CHECKING:
    from hydrofleet.inference.archive.batch import Batch
    from hydrofleet.inference.archive.timeline import Detection

Format = Literal["csv", "parquet", "raven", "audacity"]


def predict(
    paths: Annotated[
        list[str], Argument(metavar="FILE...", help="Files, folders or s3:// prefixes.")
    ],
    model: Model = "champion",
    usv: Usv = None,
    overlap: Annotated[
        float, Option(metavar="SECONDS", help="That each window shares with the next.")
    ] = 0,
    passages: Annotated[
        bool, Option("--passages", help="A row for each ship, and not for each window.")
    ] = False,
    gap: Annotated[
        float, Option(min=0, metavar="SECONDS", help="The longest quiet within one passage.")
    ] = 300,
    out: Annotated[
        str | None,
        Option(metavar="TABLE", help=".csv, .parquet, .selections.txt (Raven) or .txt (Audacity)."),
    ] = None,
    kind: Annotated[Format | None, Option("--format", help="If --out does not say.")] = None,
    plot: Annotated[
        str | None, Option(metavar="PICTURE", help="The spectrogram, with the passages over it.")
    ] = None,
    zone: Zone = None,
    as_json: Json = False,
) -> None:
    """Label recordings, five seconds at a time. If it is stopped, run it again to go on."""
    from hydrofleet.inference.archive import tables
    from hydrofleet.inference.archive.batch import Batch, journal_store
    from hydrofleet.inference.archive.files import find_files
    from hydrofleet.inference.archive.passages import by_time, find_passages
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.outputs import require_replaceable

    if kind and not out:
        raise UserError("--format is that of a table. Add --out TABLE.")
    table = (locate(out), tables.format_of(locate(out), kind)) if out else None
    if table:
        require_replaceable(table[0], tables.is_unchecked_table)
    if plot:
        from hydrofleet.inference.archive import plot as plotting

        plotting.require_picture(locate(plot))
    predictor = load(model, usv)
    metadata = predictor.metadata
    if passages or plot or (table and table[1] in ("raven", "audacity")):
        predictor.modality.require_audio("A passage, a plot or a table for Raven or Audacity")
    files, skipped = find_files(
        paths, modality=predictor.modality, zones=zone or (), passages=passages
    )
    batch = Batch(predictor, files, overlap, journal_store())
    found = find_passages(batch, metadata.classes, gap) if passages else []
    if table:
        spans = by_time(found) if table[1] in ("csv", "parquet") else found
        rows = spans if passages else _windows(batch)
        tables.write_table(rows, metadata, *table, passages=passages)
        say(f"Wrote {out}" + f". Passages: {len(found):,}" * passages)
    elif passages:
        for row in (tables.row_of(own, metadata) for own in by_time(found)):
            row |= {name: tables.utc_text(row[name]) for name in _TIMES if row[name]}
            show_json(row) if as_json else show(_describe_passage(row))
    else:
        for file, heard in batch:
            window = {"path": file.name, **predictor.to_json(heard)}
            show_json(window) if as_json else show(f"{file.name}  {describe(window)}")
    if plot and batch.seconds:
        again = Batch(predictor, list(batch.seconds), overlap, batch.journal, warns=False)
        found = found if passages else find_passages(again, metadata.classes, gap)
        plotting.plot(batch.seconds, found, metadata.channel, locate(plot))
        say(f"Wrote {plot}")
    if passages and not (found or table):
        say("No passages.")
    for remark in skipped:
        say(f"Skipped {remark.path}: {remark.reason}.")
    for remark in batch.failed:
        say(f"Error: {remark.path}: {remark.reason}.")
    if batch.failed:
        raise Exit(2)


_TIMES = "start_utc", "end_utc"


def describe(window: dict[str, Any]) -> str:
    span = f"{window['start']:8.1f} to {window['end']:.1f} s  " if window["end"] else ""
    line = span + window["label"]
    score = window["scores"].get(window["label"])  # `unknown` has none
    return line if score is None else f"{line}  {score:.2f}"


def _describe_passage(row: dict[str, Any]) -> str:
    minutes, seconds = divmod(round(row["seconds"]), 60)
    when = f"{row['start_utc']}  " if row["start_utc"] else ""
    what = f"{minutes:3}:{seconds:02}  {row['label']}  {row['confidence']:.2f}"
    return f"{when}{what}  from {row['start']:g} s of {row['path']}"


def _windows(batch: Batch) -> Iterator[Detection]:
    from hydrofleet.inference.archive.timeline import Detection, placed

    for start, end, heard in placed(batch):
        answer = batch.predictor.label_and_scores(heard.scores, known=heard.known)
        yield Detection(start, end, answer["label"], answer["scores"].get(answer["label"]), heard)
