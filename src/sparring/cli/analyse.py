"""`sparring analyse`: show what an agent makes of a position."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparring.cli.conditions import IsolateFlag
from sparring.cli.output import EncodingOption, JsonFlag, print_json, print_table, stdout
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.agents.analysis import Analysis, Judgement

MeasuredAgent = Annotated[str, typer.Argument(help="A run, a saved agent, or mcts:sims=N.")]
SimsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Simulations per move. 0 uses the network alone.")
]
GameOption = Annotated[str | None, typer.Option(help="The game, for an agent that does not know it.")]


def analyse(
    agent: MeasuredAgent,
    positions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One position a line, as moves played.")
    ] = None,
    position: Annotated[
        str | None,
        typer.Option(metavar="MOVES", help="One position: the moves so far, or a board. Default: the start."),
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Judge every move of --position, and mark the mistakes.")
    ] = False,
    encoding: EncodingOption = None,
    sims: SimsOption = None,
    game: GameOption = None,
    isolate: IsolateFlag = None,
    json: JsonFlag = False,
) -> None:
    """Show an agent's best line, and what it thinks of every legal move, in a position or a file of them."""
    if review and (positions or not position):
        raise InputError("--review judges one game. Give its moves with --position")

    from sparring.agents import analysis
    from sparring.agents.loading import load_agent
    from sparring.games.state import read_position

    player = load_agent(agent, game, sims, isolate=isolate)
    if review:
        _print_review(analysis.review(player, position or ""), json)
        return
    analyses = analysis.analyse(player, positions, position=position, encoding=encoding)
    width = max(len(found.moves) for found in analyses)
    for found in analyses:
        if json:
            print_json(found.to_json())
        elif positions:
            searched = " ".join(
                f"{move.label or move.move}:{move.value:+.2f}"
                for move in found.candidates
                if move.value is not None
            )
            likely = " ".join(
                f"{move.label or move.move}:{move.prior:.2f}"
                for move in found.candidates
                if move.prior is not None
            )
            others = f"  values {searched}" if searched else f"  policy {likely}" if likely else ""
            stdout.print(f"{found.moves:{width}}  {_summary(found)}{others}")
        else:
            if player.game.spec.perfect_information:
                stdout.print(f"{read_position(player.game, found.moves)}\n")
            stdout.print(f"{_summary(found)}\n")
            rows = [
                (
                    move.label or move.move,
                    _shown(move.value, "+.2f"),
                    f"{move.visits:,}",
                    _shown(move.prior, ".1%"),
                )
                for move in found.candidates
            ]
            print_table(("Move", "Value", "Visits", "Prior"), rows)


def _summary(found: "Analysis") -> str:
    value = "" if found.value is None else f"  value {found.value:+.2f}"
    proven = f"  a proven {found.proven}" if found.proven else ""
    line = f"  line {' '.join(map(str, found.line_labels or found.line))}" if len(found.line) > 1 else ""
    return f"best {found.label or found.best}{value}{proven}{line}"


def _print_review(judgements: "list[Judgement]", json: bool) -> None:
    if json:
        for judgement in judgements:
            print_json(asdict(judgement))
        return
    rows = [
        (
            one.number,
            one.seat,
            one.move,
            f"{one.after:+.2f}",
            one.mark,
            f"{one.best} ({one.before:+.2f})" if one.mark else "",
        )
        for one in judgements
    ]
    print_table(("", "Seat", "Move", "Value", "Mark", "Better"), rows)


def _shown(number: float | None, style: str) -> str:
    return "" if number is None else format(number, style)
