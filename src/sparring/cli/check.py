"""`sparring check`: test a game or an agent."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from sparring.cli.conditions import IsolateFlag
from sparring.cli.output import JsonFlag, SeedOption, print_json, print_table, stdout
from sparring.errors import InputError

LOG_LINES = 15


def check(
    subject: Annotated[str, typer.Argument(metavar="GAME|AGENT", help="The game or agent to check.")],
    game: Annotated[str | None, typer.Option(help="The game in which to test an agent.")] = None,
    role: Annotated[str | None, typer.Option(help="Test an agent in this role only.")] = None,
    games: Annotated[int, typer.Option(min=1, help="Games that an agent plays against random.")] = 4,
    move_time: Annotated[float | None, typer.Option(help="A bot's time limit per move, in seconds.")] = None,
    start_time: Annotated[float | None, typer.Option(help="A bot's time limit to load, in seconds.")] = None,
    isolate: IsolateFlag = None,
    fault: Annotated[
        Path | None, typer.Option(metavar="FILE", help="First replay the failure recorded in this file.")
    ] = None,
    perft: Annotated[
        int | None,
        typer.Option(metavar="N", help="Only count a game's move sequences of each length up to N."),
    ] = None,
    position: Annotated[str | None, typer.Option(metavar="MOVES", help="Where --perft begins.")] = None,
    seed: SeedOption = 0,
    json: JsonFlag = False,
) -> None:
    """Test a game's rules, or try an agent out, and explain what is wrong."""
    if perft is not None:
        _print_perft(subject, perft, position, json)
        return
    if position is not None:
        raise InputError("--position does nothing without --perft")

    from sparring.agents.bots.description import BotLimits
    from sparring.formats.settings import validate
    from sparring.play import checking

    given = {"move_seconds": move_time, "start_seconds": start_time, "isolate": isolate}
    limits = validate(BotLimits, {key: value for key, value in given.items() if value is not None}, "check")
    report = checking.check(subject, game, limits, games, seed, role, fault)
    if json:
        found = {"ok": report.ok, "problems": report.problems, "warnings": report.cautions}
        print_json(found | {"games": report.games, "log": report.log, "notes": report.notes})
    elif report.cautions:
        if report.ok:
            stdout.print(
                Text.assemble(("playable, but: ", "bold yellow"), report.subject, " needs attention")
            )
        print_problems(report.problems, report.log)
        for caution in report.cautions:
            stdout.print(Text.assemble(("warning: ", "bold yellow"), caution))
    elif report.ok:
        played = f" played {report.games} games with no fault" if report.games else " passes every check"
        stdout.print(Text.assemble(("ok: ", "bold green"), report.subject, played))
    else:
        print_problems(report.problems, report.log)
    for note in () if json else report.notes:
        stdout.print(Text(note))
    if not report.ok:
        raise typer.Exit(1 if report.loaded else 2)


def _print_perft(game: str, depth: int, position: str | None, json: bool) -> None:
    from sparring.games.perft import perft

    counts = perft(game, depth, position or "-")
    if json:
        print_json({"ok": True, "perft": counts})
    else:
        print_table(("Depth", "Positions"), ((depth, f"{count:,}") for depth, count in enumerate(counts, 1)))


def print_problems(problems: Iterable[str], log: str) -> None:
    for problem in problems:
        stdout.print(Text.assemble(("problem: ", "bold red"), problem))
    if log:
        stdout.print("\nThe end of its log:", *log.splitlines()[-LOG_LINES:], sep="\n  ")
