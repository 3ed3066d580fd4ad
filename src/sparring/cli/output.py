"""Results go to stdout; progress, warnings and errors go to stderr."""

import json
import math
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Annotated, Any, TextIO

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Markup is off so that users' text stays text. Style with `rich.text.Text`.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_json_stream: list[TextIO] = []


def _reserve_stdout(context: typer.Context, wanted: bool) -> bool:
    """With --json, send whatever a user's game prints to stderr, even from native code."""
    if wanted:
        _json_stream[:] = [sys.stdout]
        if sys.stdout is sys.__stdout__:  # Otherwise the calling program has already replaced stdout.
            _json_stream[:] = [os.fdopen(os.dup(1), "w", encoding="utf-8")]
            os.dup2(2, 1)
        context.with_resource(redirect_stdout(sys.stderr))
    return wanted


JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.", callback=_reserve_stdout)]
ForceFlag = Annotated[bool, typer.Option("--force", help="Replace the file, if it exists.")]
EncodingOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The file's encoding, such as shift_jis. Default: detected."),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of every random choice.")]


def print_json(result: Any) -> None:
    """Print one line of strict JSON, in which NaN and infinity become null."""
    print(json.dumps(_finite(result), default=str), file=_json_stream[0], flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    stdout.print(table, soft_wrap=False)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
