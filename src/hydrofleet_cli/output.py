"""Results go to standard output; progress and errors to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hydrofleet.util.names import printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(message: str) -> None:
    print(printable(message), flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def show_remarks(prefix: str, remarks: Iterable[dict[str, str]]) -> None:
    for remark in remarks:
        show(f"{prefix} {remark['path']}: {remark['reason']}")


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # A console narrower than the table would cut figures short.
    Console(width=1_000).print(table)
