"""`sparring balance`: ask whether a game is fair."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from sparring.cli.conditions import IsolateFlag
from sparring.cli.output import ForceFlag, JsonFlag, SeedOption, print_json, print_table, stderr, stdout
from sparring.errors import InputError
from sparring.store.files import check_output, write_output

if TYPE_CHECKING:
    from sparring.experiments.balance import Balance, Distribution

MOST_MOVES_SHOWN = 12


def balance(
    game: Annotated[str, typer.Argument(metavar="GAME", help="The game to ask about.")],
    agent: Annotated[
        str, typer.Argument(metavar="AGENT", help="The agent that plays in every seat.")
    ] = "random",
    games: Annotated[int, typer.Option(metavar="N", help="Games to play, for each value of a sweep.")] = 1000,
    sweep: Annotated[
        str | None,
        typer.Option(metavar="KEY=VALUES", help="Try each value of an option: komi=5.5,6.5 or k=3..5."),
    ] = None,
    opening_moves: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=1000,
            help="Random moves before each game. Default: none, unless all would be alike.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page there, as FILE.html.")
    ] = None,
    force: ForceFlag = False,
    seed: SeedOption = 0,
    isolate: IsolateFlag = None,
    json: JsonFlag = False,
) -> None:
    """Report each seat's wins, the games' lengths and margins, and the moves of winners and of losers."""
    if out:
        if out.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{out}: a page's name ends in .html")
        check_output(out, force)

    from sparring.agents.loading import load_agent
    from sparring.experiments import balance as balancing
    from sparring.games.loading import make_game

    # Every agent is loaded first, so that one which does not fit a variant costs no games.
    variants = balancing.variants(game, sweep) if sweep else [make_game(game)]
    players, reports = [load_agent(agent, rules, isolate=isolate) for rules in variants], []
    for player in players:
        with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
            task = bar.add_task("Playing", total=games)
            report = balancing.balance(
                player.game,
                player,
                games,
                seed=seed,
                opening_moves=opening_moves,
                progress=lambda played: bar.update(task, completed=played),  # noqa: B023 - it is used at once.
            )
        reports.append(report)
        if json:
            print_json(asdict(report))
    key = sweep.partition("=")[0].strip() if sweep else ""
    names = [f"{key}={_option(rules.options, key)}" for rules in variants] if sweep else []
    if not json:
        _print_sweep(names, reports) if sweep else _print_report(reports[0])
    if out:
        from sparring.web.balance_page import balance_page

        write_output(out, balance_page(reports, names).encode(), force)
        stderr.print(f"Wrote {out}")


def _option(options: Mapping[str, object], key: str) -> object:
    return next(value for name, value in options.items() if name.lower() == key.lower())


def _print_report(report: "Balance") -> None:
    stdout.print(f"{report.game}: {report.games:,} games of {report.agent} against itself\n")
    rows = [
        (one.seat, one.role, f"{one.wins:.1%}", f"{one.low:.1%} to {one.high:.1%}") for one in report.seats
    ]
    print_table(("Seat", "Role", "Wins", "95% interval"), rows)
    stdout.print(f"\n{report.verdict}")
    cut = f", and {report.unfinished:.1%} were cut off" if report.unfinished else ""
    stdout.print(f"Draws: {report.draws:.1%}{cut}\nLength: {_spread(report.lengths)}")
    if report.margins:
        stdout.print(f"Margin: {_spread(report.margins)}")
    if report.opening_moves:
        stdout.print(
            f"A game began with {report.opening_moves:.2g} random moves, which may hide a seat's advantage."
        )
    if telling := report.telling_moves[:MOST_MOVES_SHOWN]:
        stdout.print("\nThe uses of a move in a game, with the largest differences first:")
        print_table(
            ("Move", "By winners", "By losers"),
            [(use.move, f"{use.winners:.2f}", f"{use.losers:.2f}") for use in telling],
        )


def _print_sweep(names: list[str], reports: "list[Balance]") -> None:
    seats = max(len(report.seats) for report in reports)
    rows = []
    for name, report in zip(names, reports, strict=True):
        wins = [f"{one.wins:.1%} ({one.low:.0%}–{one.high:.0%})" for one in report.seats] + [""] * seats
        margin = f"{report.margins.mean:.3g}" if report.margins else ""
        rows.append((name, *wins[:seats], f"{report.draws:.1%}", f"{report.length:.1f}", margin))
    stdout.print(f"Wins of {reports[0].agent} against itself, with 95% intervals\n")
    print_table(("", *(f"Seat {seat}" for seat in range(seats)), "Draws", "Length", "Margin"), rows)


def _spread(values: "Distribution") -> str:
    return f"{values.mean:.4g} on average, from {values.least:.4g} to {values.most:.4g}"
