"""The manifest layout: a table with a row per recording, or per stretch of one."""

import re
from pathlib import Path

from hydrofleet.data.recording import Listing, Recording, Side, fold
from hydrofleet.data.table import Row, read_table

COLUMNS = ("path", "label", "vessel", "usv", "event", "start", "end", "split")
_SIDES: dict[str, Side] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def read_manifest(path: Path) -> Listing:
    """Relative paths count from the manifest's own folder."""
    rows = read_table(path, key="path", columns=COLUMNS)
    return Listing([_recording(row, path.parent) for row in rows])


def _recording(row: Row, root: Path) -> Recording:
    if not row["path"] or "\0" in row["path"]:
        raise row.problem("it has no path. Fill one in or delete the row.")
    if row["split"] and fold(row["split"]) not in _SIDES:
        raise row.problem(f"split is {row['split']!r}. Use train, val or test, or leave it empty.")
    start, end = _seconds(row, "start") or 0.0, _seconds(row, "end")
    if end is not None and end <= start:
        raise row.problem(f"end ({end:g} s) must be after start ({start:g} s).")
    return Recording(
        path=root / row["path"].replace("\\", "/"),
        label=row["label"],
        vessel=row["vessel"],
        usv=row["usv"],
        event=row["event"],
        start=start,
        end=end,
        split=_SIDES.get(fold(row["split"])),
    )


def _seconds(row: Row, column: str) -> float | None:
    text = row[column]
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise row.problem(
            f"{column} is {text!r}, where the comma may mark decimals or thousands. "
            f"Write {text.replace(',', '.')} or {text.replace(',', '')}."
        )
    if not re.fullmatch(r"\+?(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][+-]?0*\d)?", text):
        raise row.problem(f"{column} is {text!r}. Give seconds from the file's start, as in 12.5.")
    return float(text.replace(",", "."))
