"""`sparring tournament`: rank any number of agents."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparring.cli.conditions import with_conditions
from sparring.cli.live import live_view
from sparring.cli.output import JsonFlag, print_json, stderr, stdout
from sparring.cli.standings import plain, print_standings, rating_table, seed_note
from sparring.cli.statistics import print_statistics
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.arena.tournament import TournamentResult
    from sparring.ratings import Ratings


@with_conditions
def tournament(
    game: Annotated[str, typer.Argument(help="A game, such as connect4 or my_game.py.")],
    agents: Annotated[
        list[str] | None,
        typer.Argument(help="Each an agent, NAME=AGENT, a folder of agents, or a roster (.toml)."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(help="round-robin (the default), roles, gauntlet, swiss, knockout or adaptive."),
    ] = None,
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Games for each pairing (default 20). Adaptive: in all (40 an agent)."
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        typer.Option(help="Play until the best is known this surely, such as 0.95, or for 10 minutes."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", help="Rounds of a Swiss tournament.")] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=AGENT", help="An agent that plays only this role. Repeat it."),
    ] = None,
    json: JsonFlag = False,
    **conditions: Any,
) -> None:
    """Play agents against each other, and rank them with 95% intervals."""
    from sparring.runners.events import tournament

    roles = _by_role(role or [])
    with live_view() as offer:

        def show(played: int, fit: "Callable[[], Ratings]") -> None:
            def view() -> tuple[str, Any]:
                if not played:
                    return "playing the first games", ""
                ratings = fit()
                summary = f"{played:,} games, {ratings.players[0].name} leads"
                return summary, rating_table(ratings, max(3, stderr.height - 6))

            offer(view)

        conditions |= {"confidence": confidence, "rounds": rounds, "progress": show}
        result = tournament(game, agents or [], format=format, games=games, roles=roles, **conditions)
    if json:
        print_json(result.to_json())
        return
    print_standings(result)
    print_statistics(result.stats)
    for line in ["", *notes] if (notes := _notes(result)) else []:
        stdout.print(plain(line))


def _by_role(assignments: list[str]) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for assignment in assignments:
        role, equals, agent = assignment.partition("=")
        if not (role and equals):
            raise InputError(f"--role takes ROLE=AGENT, not '{assignment}'")
        roles.setdefault(role, []).append(agent)
    return roles


def _notes(result: "TournamentResult") -> list[str]:
    notes = [
        f"Round {tie.round}: {' against '.join(tie.players)}, "
        f"{tie.score.wins}-{tie.score.draws}-{tie.score.losses}, won by {tie.winner}"
        + (" on returns" if tie.score.stake and tie.score.margin else "")
        + {"tie-break": " in a tie-break", "seed": " as the higher seed"}.get(tie.decided_by, "")
        for tie in result.bracket
    ]
    if result.champion:
        notes.append(f"Champion: {result.champion}")
    for tied in result.contenders:
        verdict = "Best of those entered" if len(tied) == 1 else "Still tied"
        notes.append(f"{verdict} at {100 * (result.confidence or 0):g}% confidence: {', '.join(tied)}")
    if result.rated_higher:
        notes.append(f"Rated higher, but not entered this time: {', '.join(result.rated_higher)}")
    if result.stopped == "time":
        notes.append("The time ran out. To carry on, run the command again with --resume.")
    return notes + seed_note(result.seed)
