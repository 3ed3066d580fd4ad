"""`sparring eval`: measure one agent's strength without naming an opponent."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparring.cli.analyse import GameOption, MeasuredAgent, SimsOption
from sparring.cli.conditions import IsolateFlag
from sparring.cli.output import EncodingOption, JsonFlag, print_json, stderr, stdout
from sparring.cli.standings import return_interval, seed_note
from sparring.cli.train import SetOption
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.agents.interface import Agent

Measurement = tuple[dict[str, Any], list[str]]
RETURN_GAMES = 100


def evaluate(
    agent: MeasuredAgent,
    positions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Solved positions, as lines of moves, best moves and result. Connect 4 has a default.",
        ),
    ] = None,
    exploitability: Annotated[
        bool, typer.Option("--exploitability", help="Measure how much a best response gains against it.")
    ] = False,
    encoding: EncodingOption = None,
    sims: SimsOption = None,
    game: GameOption = None,
    games: Annotated[
        int | None, typer.Option(metavar="N", help="Games for measuring a return or a best response.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Minutes to train a best response for. Default: 1.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Steps to train a best response for.")] = None,
    learned: Annotated[
        bool, typer.Option("--learned", help="Train a best response even where the exact one is known.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the trained response there, as an agent.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**63 - 1, help="Seed of those games. Default: 0, or for a bot a secret one."
        ),
    ] = None,
    set_: SetOption = None,
    json: JsonFlag = False,
    isolate: IsolateFlag = None,
) -> None:
    """Measure an agent: on solved positions, by its exploitability, or by its return if it plays alone."""
    from sparring.agents.loading import load_agent
    from sparring.agents.slow import SlowAgent
    from sparring.arena.execution.openings import default_seed
    from sparring.formats.settings import parse_pairs

    if exploitability and positions:
        raise InputError("give either --positions or --exploitability")
    if not exploitability and (minutes is not None or steps is not None or set_ or learned or out):
        raise InputError(
            "--minutes, --steps, --set, --learned and --out are for the best response of --exploitability"
        )
    player = load_agent(agent, game, sims, isolate=isolate)
    if seed is None:
        seed = default_seed(player.game, isinstance(player, SlowAgent))
    if exploitability:
        given = {
            "minutes": minutes,
            "steps": steps,
            "games": games,
            "settings": parse_pairs(set_ or (), "--set"),
        }
        figures, lines = _exploitability(player, seed, given | {"learned": learned, "out": out})
    elif player.game.spec.teams == 1 and not positions:
        figures, lines = _mean_return(player, RETURN_GAMES if games is None else games, seed)
    elif games is not None:
        raise InputError("--games does nothing with solved positions. To play games, use `sparring match`")
    else:
        figures, lines = _accuracy(player, positions, encoding)
    if json:
        print_json(figures)
    else:
        stdout.print("\n".join(lines))


def _accuracy(agent: "Agent", positions: Path | None, encoding: str | None) -> Measurement:
    from sparring.agents.positions import evaluate

    accuracy = evaluate(agent, positions, encoding=encoding)
    lines = [f"Best move in {accuracy.move_accuracy:.1%} of {accuracy.positions:,} solved positions"]
    if accuracy.result_accuracy is not None:
        lines.append(f"Win, draw or loss foreseen in {accuracy.result_accuracy:.1%}")
    return asdict(accuracy), lines


def _mean_return(agent: "Agent", games: int, seed: int) -> Measurement:
    from sparring.play.returns import play_alone
    from sparring.ratings.means import estimate_mean

    mean, low, high = estimate_mean(play_alone(agent, games=games, seed=seed))
    figures = {"games": games, "mean_return": mean, "low": low, "high": high, "seed": seed}
    line = f"Mean return {mean:.5g} (95%: {return_interval(low, high)}) in {games:,} games"
    return figures, [line, *seed_note(seed)]


def _exploitability(agent: "Agent", seed: int, given: dict[str, Any]) -> Measurement:
    from sparring.experiments.exploitability import exploitability

    tenths: set[int] = set()

    def show(done: float) -> None:
        if int(10 * done) not in tenths:
            tenths.add(int(10 * done))
            stderr.print(f"Training a best response: {done:.0%}")

    found = exploitability(agent, seed=seed, progress=show, **given)
    if found.exact:
        return asdict(found), [
            f"Exploitability {found.exploitability:.4g}, and NashConv {found.nash_conv:.4g}: exact"
        ]
    unit = "in return" if agent.game.spec.scored else "of a win"
    tried = ", ".join(f"{way} {gain:+.3f}" for way, gain in found.trials.items())
    verdict = f"So exploitability is at least {found.exploitability:.3f} ± {found.margin:.3f} {unit}"
    if not found.found:
        verdict = (
            f"It found nothing beyond chance (± {found.margin:.3f} {unit}). That bounds nothing: a longer "
            "search, or another kind, may still find a hole"
        )
    return asdict(found), [
        f"The gain of each way's trial: {tried}",
        f"After {found.steps:,} steps, the best response ({found.way}) scores {found.score:.1%} in "
        f"{found.games:,} new games, of which {found.draws:.1%} are draws",
        verdict,
        *([f"It is saved in {given['out']}"] if given["out"] else []),
    ]
