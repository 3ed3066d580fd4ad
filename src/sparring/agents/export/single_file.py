"""Export an agent as one Python file, with its weights, its game and a search. It needs only NumPy."""

import ast
import base64
import json
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.export import portable
from sparring.agents.export.choice import open_for_export
from sparring.agents.export.portable.player import Player
from sparring.agents.export.portable_game import portable_game, refusal
from sparring.agents.export.portable_weights import Arrays, portable_network
from sparring.agents.export.quantising import Quantiser
from sparring.agents.loading import split_agent
from sparring.agents.saved import Saved, engines_of
from sparring.errors import InputError
from sparring.games.checks.trials import moves_of, random_steps, started
from sparring.games.classes import ClassBatch
from sparring.games.interface import Batch, Game, with_options
from sparring.games.seeds import derive
from sparring.search.settings import SearchSettings, changed_search
from sparring.store.files import write_output

DEFAULT_SECONDS = 0.2
# At the coarser end, a weight takes about two bits.
FINEST, COARSEST, BISECTIONS = 0.02, 1.0, 8
TRIAL_GAMES, MOST_POSITIONS, CALIBRATION_SEED, TRIAL_SEED = 128, 2048, 10, 11
# Plain Python is slow, so it follows only a few games.
FOLLOWED_GAMES = 4
_PARTS = ("modules", "rules", "network", "search", "player")
_HEADER = '''"""A game-playing agent that sparring has exported. It needs Python 3.11 and NumPy.

Import it and call `choose(moves)`, or run it to speak sparring's line protocol. Its game's source and its
weights are compressed in `PACKED`.
"""
'''
_ENDING = '''
SECONDS = {seconds!r}
"""The time for each move. With 0, the network plays without search."""
HISTORY, RECORD = True, {chance}

PACKED = """
{packed}
"""
PLAYER = Player(PACKED)


def choose(position=(), seconds=None):
    """Return a move's name, given the moves so far. For an instance of the game's class, return a move."""
    return PLAYER.choose(position, SECONDS if seconds is None else seconds)


def act(turn):
    return PLAYER.act(turn, SECONDS)

{kaggle}
if __name__ == "__main__":
    PLAYER.serve(SECONDS)
'''
_KAGGLE = '''
def agent(observation, configuration):
    """Kaggle's ConnectX calls the last function of a file."""
    return PLAYER.column_for(observation, configuration, SECONDS)

'''


class SingleFile(NamedTuple):
    kilobytes: float
    seconds: float
    """The time of its search, which is 0 if it has none."""
    quantised: bool
    agreement: float
    """The share of random positions in which its network prefers the move that the original does."""
    kaggle: bool


def write_single_file(
    agent: str, game: Game | None, out: Path, force: bool, max_kb: float | None
) -> SingleFile:
    place, options = split_agent(agent)
    limits: dict[str, str] = {key: options.pop(key) for key in ("seconds", "sims") if key in options}
    saved = open_for_export(with_options(place, options), game)
    search = changed_search((saved.card.search or SearchSettings()).model_dump(), limits, agent)
    if "sims" in limits and search.sims:
        raise InputError(
            f"{agent}: an exported file searches by time. Give seconds=, or sims=0 for no search"
        )
    facts = portable_game(saved.game) | _way_to_play(saved, search)
    network = next(iter(saved.networks.values()))
    described, arrays = portable_network(network, saved.card, saved.game.spec.shaping, place)
    seconds = (search.seconds or DEFAULT_SECONDS) if facts["searches"] and search.sims else 0
    is_kaggle = not saved.game.sources and saved.game.name == "connect4"

    def text_of(packed: str) -> str:
        ending = _ENDING.format(
            seconds=seconds, chance=facts["chance"], packed=packed, kaggle=_KAGGLE * is_kaggle
        )
        return _HEADER + _program() + ending

    facts |= described
    quantiser = Quantiser(facts, arrays, _random_positions(saved.game, CALIBRATION_SEED)[0])

    def pack(coarseness: float) -> str:
        return _packed(facts, quantiser.stored(coarseness))

    room = math.inf if max_kb is None else 1000 * max_kb
    coarseness = _finest_that_fits(lambda tried: len(text_of(pack(tried)).encode()), room)
    agreement = _agreement(_checked_player(packed := pack(coarseness), saved.game), saved)
    write_output(out, text := text_of(packed).encode(), force)
    return SingleFile(len(text) / 1000, seconds, bool(coarseness), agreement, is_kaggle)


def _way_to_play(saved: Saved, search: SearchSettings) -> dict[str, Any]:
    card, spec = saved.card, saved.game.spec
    knows_outcomes = not search.return_scale if card.searches else spec.teams == 2 and not spec.scored
    return search.model_dump(include={"cpuct", "first_play_urgency", "prior_temperature"}) | {
        "searches": spec.perfect_information and knows_outcomes,
        "discount": card.discount,
        "temperature": card.policy.temperature if card.policy else 0,
    }


def _program() -> str:
    """Join the parts, with their imports at the top."""
    imports, bodies = dict[str, None](), []
    for part in _PARTS:
        lines = Path(portable.__file__).with_name(f"{part}.py").read_text(encoding="utf-8").splitlines()
        statements = [
            node for node in ast.parse("\n".join(lines)).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        imports |= dict.fromkeys(line for line in map(ast.unparse, statements) if "sparring" not in line)
        bodies.append("\n".join(lines[statements[-1].end_lineno :]).strip())
    return (
        "\n"
        + "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
        + "\n\n\n"
        + "\n\n\n".join(bodies)
        + "\n\n"
    )


def _packed(facts: dict[str, Any], arrays: Arrays) -> str:
    listed = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    # Repeats among weights are mere chance, and referring to them would cost bits.
    compressor = zlib.compressobj(9, strategy=zlib.Z_HUFFMAN_ONLY)
    data = zlib.compress(json.dumps(facts | {"arrays": listed}).encode(), 9)
    data += compressor.compress(b"".join(array.tobytes() for array in arrays.values())) + compressor.flush()
    text = base64.b85encode(data).decode()
    return "\n".join(text[start : start + 1000] for start in range(0, len(text), 1000))


def _finest_that_fits(size_at: Callable[[float], int], room: float) -> float:
    if room == math.inf or size_at(0) <= room:
        return 0
    if (least := size_at(COARSEST)) > room:
        raise InputError(
            f"this agent needs at least {math.ceil(least / 1000)} kB, so it cannot fit in {room / 1000:g}. "
            "Train a smaller network, with a lower network.width or network.depth"
        )
    fine, coarse = FINEST, COARSEST
    for _ in range(BISECTIONS):
        middle = math.sqrt(fine * coarse)
        fine, coarse = (fine, middle) if size_at(middle) <= room else (middle, coarse)
    return coarse


def _random_positions(game: Game, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the features and the masks of some positions from all stages of random games."""
    steps = list(random_steps(started(game, derive(seed, np.arange(TRIAL_GAMES)))))
    seen, masks = (np.concatenate([getattr(step, name) for step in steps]) for name in ("seen", "masks"))
    every = math.ceil(len(seen) / MOST_POSITIONS)
    return seen[::every], masks[::every]


def _agreement(player: Player, saved: Saved) -> float:
    features, legal = _random_positions(saved.game, TRIAL_SEED)
    ours = np.concatenate(
        [
            player.network(part)[0]
            for part in np.array_split(features.astype(np.float32), 1 + len(features) // 64)
        ]
    )
    theirs = next(iter(engines_of(saved, "fp32", "cpu").values()))(features)[:, : legal.shape[1]]
    return float(
        np.mean(np.equal(*(np.where(legal, logits, -np.inf).argmax(1) for logits in (ours, theirs))))
    )


def _checked_player(packed: str, game: Game) -> Player:
    """Load the file's contents, and have its rules follow the real ones through some random games."""
    batch = started(game, derive(TRIAL_SEED, np.arange(FOLLOWED_GAMES)))
    try:
        with np.errstate(over="ignore"):
            player = Player(packed)
            problem = _first_difference(player, batch)
    except ImportError as error:
        problem = str(error)
    except Exception as error:
        problem = f"in plain Python its rules raise {type(error).__name__}: {error}"
    if problem:
        raise refusal(game, problem)
    return player


def _first_difference(player: Player, batch: Batch) -> str | None:
    rules, is_fixed = player.rules, batch.spec.deterministic
    states = [rules.start() if is_fixed else None for _ in range(batch.size)]
    for number, step in enumerate(random_steps(batch)):
        for row, (slot, move) in enumerate(zip(step.slots.tolist(), moves_of(step).tolist(), strict=True)):
            state = states[slot] if is_fixed else _adopted(player, batch, slot)
            is_alike = not rules.outcome(state) and np.allclose(
                rules.observe(state), step.seen[row], atol=1e-4
            )
            if not (is_alike and rules.legal(state) == np.flatnonzero(step.masks[row]).tolist()):
                return f"in plain Python its rules give another position after {number} moves"
            states[slot] = rules.after(state, move)
    for slot in np.flatnonzero(batch.terminated).tolist() if is_fixed else ():
        if not np.allclose(rules.outcome(states[slot]) or np.nan, batch.outcome[slot]):
            return "in plain Python its rules give another result"
    return None


def _adopted(player: Player, batch: Batch, slot: int) -> Any:
    return (
        batch.objects[slot]
        if isinstance(batch, ClassBatch)
        else player.rules.from_record(batch.states[slot].tobytes())
    )
