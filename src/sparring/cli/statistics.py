"""Print the numbers that players reported about themselves."""

from collections.abc import Mapping

from rich import box
from rich.table import Table

from sparring.cli.output import stdout
from sparring.cli.standings import plain

_MOST_COLUMNS = 8


def print_statistics(means: Mapping[str, Mapping[str, float]]) -> None:
    if not means:
        return
    names = list(dict.fromkeys(name for own in means.values() for name in own))
    table = Table("Means", box=box.SIMPLE_HEAD, show_edge=False)
    for name in names[:_MOST_COLUMNS]:
        table.add_column(plain(name), justify="right", overflow="fold")
    for player, own in means.items():
        table.add_row(
            plain(player), *(_short(own[name]) if name in own else "" for name in names[:_MOST_COLUMNS])
        )
    stdout.print()
    stdout.print(table, soft_wrap=False)
    if len(names) > _MOST_COLUMNS:
        stdout.print(f"--json has {len(names) - _MOST_COLUMNS} more.")


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
