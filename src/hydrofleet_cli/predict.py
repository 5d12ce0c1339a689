"""The command that predicts the classes of recordings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from hydrofleet.errors import UserError
from hydrofleet_cli.options import Json, Model, Usv, Zone
from hydrofleet_cli.output import say, show, show_json

if TYPE_CHECKING:
    from hydrofleet.inference.archive.batch import Batch
    from hydrofleet.inference.archive.timeline import Detection
    from hydrofleet.inference.predictor import Predictor

Format = Literal["csv", "parquet", "raven", "audacity"]
_UTC_COLUMNS = "start_utc", "end_utc"
_PATHS_HELP = "Recordings or images: files, folders or s3:// prefixes."
_OVERLAP_HELP = "How much each five-second window overlaps the next."
_PASSAGES_HELP = "Give one row for each ship that passed, and not one for each window."
_GAP_HELP = "The longest quiet period within one ship's passage."
_OUT_HELP = "Write the rows to a .csv, .parquet, .selections.txt (Raven) or .txt (Audacity) file."
_FORMAT_HELP = "The format of --out. Default: the one that its name implies."
_PLOT_HELP = "Draw the spectrogram with the passages on it, as PNG, SVG, PDF or JPEG."


def predict(
    paths: Annotated[list[str], Argument(metavar="FILE...", help=_PATHS_HELP)],
    model: Model = "champion",
    usv: Usv = None,
    overlap: Annotated[float, Option(metavar="SECONDS", help=_OVERLAP_HELP)] = 0,
    passages: Annotated[bool, Option("--passages", help=_PASSAGES_HELP)] = False,
    gap: Annotated[float, Option(min=0, metavar="SECONDS", help=_GAP_HELP)] = 300,
    out: Annotated[str | None, Option(metavar="TABLE", help=_OUT_HELP)] = None,
    table_format: Annotated[Format | None, Option("--format", help=_FORMAT_HELP)] = None,
    plot: Annotated[str | None, Option(metavar="PICTURE", help=_PLOT_HELP)] = None,
    zone: Zone = None,
    as_json: Json = False,
) -> None:
    """Predict a class for every five seconds of audio. If it stops, run it again to resume."""
    from hydrofleet.inference.archive import tables
    from hydrofleet.inference.archive.batch import Batch, journal_store
    from hydrofleet.inference.archive.files import find_files
    from hydrofleet.inference.archive.passages import by_time, find_passages
    from hydrofleet.storage.locations import locate
    from hydrofleet.storage.outputs import require_replaceable

    if table_format and not out:
        raise UserError("--format sets the format of a table. Add --out TABLE.")
    table = (locate(out), tables.format_of(locate(out), table_format)) if out else None
    if table:
        require_replaceable(table[0], tables.is_unchecked_table)
    if plot:
        from hydrofleet.inference.archive import plot as plotting

        plotting.require_picture(locate(plot))
    predictor = load_predictor(model, usv)
    metadata = predictor.metadata
    if passages or plot or (table and table[1] in ("raven", "audacity")):
        predictor.modality.require_audio("A passage, a plot or a table for Raven or Audacity")
    files, skipped = find_files(
        paths, modality=predictor.modality, zones=zone or (), passages=passages
    )
    batch = Batch(predictor, files, overlap, journal_store())
    ships = find_passages(batch, metadata.classes, gap) if passages else []
    if table:
        spans = by_time(ships) if table[1] in ("csv", "parquet") else ships
        rows = spans if passages else _window_detections(batch)
        tables.write_table(rows, metadata, *table, passages=passages)
        say(f"Wrote {out}. Passages: {len(ships):,}" if passages else f"Wrote {out}")
    elif passages:
        for row in (tables.row_of(passage, metadata) for passage in by_time(ships)):
            row |= {name: tables.utc_text(row[name]) for name in _UTC_COLUMNS if row[name]}
            show_json(row) if as_json else show(_format_passage(row))
    else:
        for file, prediction in batch:
            window = {"path": file.name, **predictor.to_json(prediction)}
            show_json(window) if as_json else show(f"{file.name}  {format_window(window)}")
    if plot and batch.seconds:
        replay = Batch(predictor, list(batch.seconds), overlap, batch.journal, warns=False)
        ships = ships if passages else find_passages(replay, metadata.classes, gap)
        plotting.plot(batch.seconds, ships, metadata.channel, locate(plot))
        say(f"Wrote {plot}")
    if passages and not (ships or table):
        say("No passages.")
    for remark in skipped:
        say(f"Skipped {remark.path}: {remark.reason}.")
    for remark in batch.failed:
        say(f"Error: {remark.path}: {remark.reason}.")
    if batch.failed:
        raise Exit(2)


def load_predictor(model: str, usv: str | None) -> Predictor:
    from hydrofleet.inference.predictor import Predictor
    from hydrofleet.model import bundle_folder

    predictor = Predictor(bundle_folder(model, usv), usv)
    if predictor.metadata.simulated:
        say("This model was trained on simulated data, so it cannot recognise real ships.")
    return predictor


def format_window(window: dict[str, Any]) -> str:
    span = f"{window['start']:8.1f} to {window['end']:.1f} s  " if window["end"] else ""
    line = span + window["label"]
    score = window["scores"].get(window["label"])  # The label `unknown` has no score.
    return line if score is None else f"{line}  {score:.2f}"


def _format_passage(row: dict[str, Any]) -> str:
    minutes, seconds = divmod(round(row["seconds"]), 60)
    when = f"{row['start_utc']}  " if row["start_utc"] else ""
    what = f"{minutes:3}:{seconds:02}  {row['label']}  {row['confidence']:.2f}"
    return f"{when}{what}  from {row['start']:g} s of {row['path']}"


def _window_detections(batch: Batch) -> Iterator[Detection]:
    from hydrofleet.inference.archive.timeline import Detection, placed

    for start, end, prediction in placed(batch):
        result = batch.predictor.label_and_scores(prediction.scores, known=prediction.known)
        label = result["label"]
        yield Detection(start, end, label, result["scores"].get(label), prediction)
