"""`sparring match` and `sparring sprt`: two agents, head to head."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Table

from sparring.cli.conditions import with_conditions
from sparring.cli.live import live_view
from sparring.cli.output import JsonFlag, print_json, stdout
from sparring.cli.standings import interval, plain, return_interval, seed_note, signed, signed_return
from sparring.cli.statistics import print_statistics
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.arena.match import MatchResult
    from sparring.ratings import Sprt

_GAME = "A game, such as connect4 or my_game.py."
_AGENT = (
    "random, scripted, mcts:sims=N, pretrained, a saved agent, a run, a .py or .zip bot, cmd:COMMAND, "
    "gtp:COMMAND, uci:COMMAND or docker:IMAGE."
)


@with_conditions
def match(
    game: Annotated[str, typer.Argument(help=_GAME)],
    a: Annotated[str, typer.Argument(help=_AGENT)],
    b: Annotated[str, typer.Argument(help="Its opponent.")],
    games: Annotated[int | None, typer.Option(metavar="N", help="How many to play. Default: 100.")] = None,
    json: JsonFlag = False,
    **conditions: Any,
) -> None:
    """Play two agents against each other, in pairs of games with swapped seats."""
    from sparring.runners.events import match

    with live_view() as offer:

        def show(so_far: "MatchResult", planned: int) -> None:
            offer(lambda: (f"{so_far.games:,} of {planned:,} games, {_lead(so_far)}", _table(so_far)))

        result = match(game, a, b, games, progress=show, **conditions)
    if json:
        print_json(result.to_json())
    else:
        _print_match(result)


@with_conditions
def sprt(
    elo0: Annotated[float, typer.Option(help="NEW's lead under H0.")],
    elo1: Annotated[float, typer.Option(help="NEW's lead under H1.")],
    game: Annotated[str | None, typer.Argument(help=_GAME)] = None,
    new: Annotated[str | None, typer.Argument(help=_AGENT)] = None,
    old: Annotated[str | None, typer.Argument(help="The agent to beat.")] = None,
    pairs: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C,D,E", help="Play nothing: test these counts of pairs scoring 0, ½, 1, 1½, 2."
        ),
    ] = None,
    model: Annotated[str, typer.Option(help="The kind of Elo: normalized or logistic.")] = "normalized",
    alpha: Annotated[float, typer.Option(help="The chance of accepting H1 wrongly.")] = 0.05,
    beta: Annotated[float, typer.Option(help="The chance of accepting H0 wrongly.")] = 0.05,
    games: Annotated[
        int | None, typer.Option(metavar="N", help="The most to play. Default: 100,000.")
    ] = None,
    json: JsonFlag = False,
    **conditions: Any,
) -> None:
    """Play until it is clear whether NEW is stronger than OLD."""
    from sparring import ratings

    if pairs is not None and game is None:
        if any(value not in (None, []) for value in (games, *conditions.values())):
            raise InputError(
                "--pairs plays no games, so it takes only --elo0, --elo1, --model, --alpha and --beta"
            )
        test = ratings.sprt(_counts(pairs), elo0, elo1, model, alpha, beta)
        print_json(asdict(test)) if json else stdout.print(_verdict(test, elo0, elo1))
        return
    if pairs is not None or game is None or new is None or old is None:
        raise InputError("give either GAME NEW OLD, or --pairs A,B,C,D,E")
    from sparring.arena.sprt import SprtResult
    from sparring.runners.events import play_sprt

    with live_view() as offer:

        def show(so_far: SprtResult) -> None:
            summary = f"{so_far.match.games:,} games, {_llr(so_far.test)}, {_lead(so_far.match)}"
            offer(lambda: (summary, _table(so_far.match)))

        result = play_sprt(
            game, new, old, elo0, elo1, model, alpha, beta, games=games, progress=show, **conditions
        )
    if json:
        print_json(result.to_json())
    else:
        _print_match(result.match)
        stdout.print(f"Pairs that scored 0, ½, 1, 1½ and 2: {', '.join(map(str, result.match.pairs))}.")
        stdout.print(_verdict(result.test, elo0, elo1))


def _counts(text: str) -> list[int]:
    try:
        return [int(count) for count in text.strip("[]() ").replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"--pairs takes five whole numbers, such as 3,20,50,25,4, not {text!r:.60}"
        ) from None


def _print_match(result: "MatchResult") -> None:
    stdout.print(_table(result), soft_wrap=False)
    stdout.print()
    stdout.print(plain(f"{' against '.join(result.players)}: {_lead(result)}."))
    if result.mean_return is not None:
        verdict = f"{result.better} earns more" if result.better else "Neither has been shown to earn more"
        stdout.print(plain(f"{verdict}."))
    print_statistics(result.stats)
    for line in seed_note(result.seed):
        stdout.print(line)


def _table(result: "MatchResult") -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("Player", overflow="fold")
    heading, figures = "Score", [f"{score:.1%}" for score in (result.score, 1 - result.score)]
    if result.mean_return is not None and result.opponent_return is not None:
        heading, figures = (
            "Mean return",
            list(map(signed_return, (result.mean_return, result.opponent_return))),
        )
    for title in ("Wins", "Draws", "Losses", heading):
        table.add_column(title, justify="right", no_wrap=True)
    record = [f"{count:,}" for count in (result.wins, result.draws, result.losses)]
    table.add_row(plain(result.players[0]), *record, figures[0])
    table.add_row(plain(result.players[1]), *reversed(record), figures[1])
    return table


def _lead(result: "MatchResult") -> str:
    if result.mean_return is not None and result.return_low is not None and result.return_high is not None:
        doubt = return_interval(result.return_low, result.return_high)
        return f"a mean return of {signed_return(result.mean_return)} (95%: {doubt})"
    return f"{signed(result.elo)} Elo (95%: {interval(result.elo_low, result.elo_high)})"


def _llr(test: "Sprt") -> str:
    return f"LLR {test.llr:.2f} (bounds {test.lower:.2f}, {test.upper:.2f})"


def _verdict(test: "Sprt", elo0: float, elo1: float) -> str:
    meanings = {
        "H1": f"H1 accepted: a lead of {elo1:g} fits better than one of {elo0:g}.",
        "H0": f"H0 accepted: a lead of {elo0:g} fits better than one of {elo1:g}.",
        "continue": "No decision yet: more games are needed.",
    }
    return f"{_llr(test)}. {meanings[test.decision]}"
