"""Play the evaluation games of a training run."""

from sparring.agents.interface import Agent
from sparring.arena.execution.ledger import Ledger
from sparring.arena.execution.runner import MAX_SLOTS, LocalMatchRunner
from sparring.arena.fixtures import Pairing
from sparring.store.records import Result
from sparring.store.store import Store

# A run evaluates many times, and a game's frames take megabytes.
MOST_FILMED = 1


def play_evaluation(
    store: Store,
    first: tuple[str, Agent],
    second: tuple[str, Agent],
    games: int,
    opening_moves: int | None = None,
    seed: int = 0,
) -> list[Result]:
    """Play `games` games between two `(player name, agent)` pairs, swapping the seats for each opening.

    Each game is stored with its replay. Games already stored for these names are not played again.
    """
    if (name := first[0]) == second[0]:
        raise ValueError(f"both players are named '{name}'")
    return _play(store, dict([first, second]), games, opening_moves, seed)


def record_alone(store: Store, name: str, agent: Agent, seed: int = 0) -> Result:
    """Play one game of a lone team, and store it with its replay."""
    return _play(store, {name: agent}, 1, 0, seed)[0]


def _play(
    store: Store, agents: dict[str, Agent], games: int, opening_moves: int | None, seed: int
) -> list[Result]:
    game = next(iter(agents.values())).game
    pairing = Pairing(tuple(agents), game.spec.teams, seed)
    runner = LocalMatchRunner(game, agents, min(games, MAX_SLOTS), opening_moves, most_filmed=MOST_FILMED)
    with Ledger(runner, store, store.results(pairing.key).values()) as ledger:
        ledger.play(pairing.fixtures(range(games)))
    return [result for result in ledger.results.values() if result.number < games]
