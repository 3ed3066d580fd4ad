"""Ask an agent what it makes of a position, and where a game went wrong."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from sparring.agents.interface import Agent, Turn
from sparring.agents.loading import AgentArgument, GameArgument, load_agent
from sparring.agents.positions import Positions, in_parts, require_askable, require_fixed_by_moves
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.readable import Readable
from sparring.games.interface import Batch
from sparring.games.state import START, State, read_position, write_moves

Move = int | str
Proven = Literal["win", "loss", "draw"]
# A move gets the first of these marks whose loss of value, on the scale from −1 to 1, it reaches.
MARKS = {"blunder": 0.8, "mistake": 0.4, "inaccuracy": 0.2}
_ONLY = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Candidate:
    """One legal move."""

    move: Move
    """Its name, as a number if the name is one."""
    value: float | None
    """What it is worth to the mover, or None if no search tried it."""
    visits: int
    """How many simulations began with it."""
    prior: float | None
    """Its probability before any search."""
    label: str | None = None
    """What people call it, in a game that numbers its moves."""


@dataclass(frozen=True)
class Analysis(Readable):
    """An agent's view of one position."""

    moves: str
    """The position, as it was given."""
    best: Move
    """The chosen move's name, as a number if the name is one."""
    value: float | None
    """The mover's expected outcome, from −1 to 1. Search in a scored game gives a return."""
    policy: list[float] | None = field(metadata={"shown": False})
    """A probability for every move of the game. It and `value` are None without a search or a network."""
    label: str | None = None
    """What people call `best`, in a game that numbers its moves."""
    line: list[Move] = field(default_factory=list)
    """The best line of play, which begins with `best`. It ends where chance or a secret would decide."""
    candidates: list[Candidate] = field(default_factory=list)
    """Every legal move, best first."""
    proven: Proven | None = None
    """The result for the mover, if search has proved it."""
    line_labels: list[str] | None = None
    """What people call the moves of `line`, in a game that numbers its moves."""

    def to_json(self) -> dict[str, Any]:
        def labelled(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: value for key, value in pairs if value or "label" not in key}

        return asdict(self, dict_factory=labelled)


@dataclass(frozen=True)
class Judgement:
    """One move of a game under review."""

    number: int
    """Its place in the game, from 1."""
    seat: int
    """The seat that played it."""
    move: str
    """What people call it."""
    best: str
    """The move that the agent would have played."""
    before: float
    """The mover's expected outcome with best play, from −1 to 1."""
    after: float
    """The same after this move."""
    mark: str | None
    """`inaccuracy`, `mistake` or `blunder`, if it lost at least 0.2, 0.4 or 0.8."""


def analyse(
    agent: AgentArgument,
    positions: str | os.PathLike[str] | None = None,
    sims: int | None = None,
    game: GameArgument = None,
    *,
    position: str | State | None = None,
    encoding: str | None = None,
) -> list[Analysis]:
    """Give the agent's best line, and its view of every legal move, in each position of a file.

    position: One position in place of the file: a `State`, the moves so far, or a board. With neither, it is
        the start of the game.
    """
    player = load_agent(agent, position.game if isinstance(position, State) else game, sims)
    if positions is not None:
        if position is not None:
            raise InputError("give either a file of positions or one position, and not both")
        read = Positions(player.game, user_path(positions), encoding)
        return examine(player, read.batch, [line.moves for line in read.lines])
    if isinstance(position, State):
        state, text = position, write_moves(position)
    else:
        state = read_position(player.game, text := START if position is None else position)
        if not state.board:
            require_fixed_by_moves(player.game)
    if state.over:
        raise InputError(f"the game is over in {text!r:.80}, so there is no move to analyse")
    return examine(player, state.batch, [text])


def review(
    agent: AgentArgument,
    moves: str | Iterable[object] | State,
    sims: int | None = None,
    game: GameArgument = None,
) -> list[Judgement]:
    """Judge each move of a game, by how much of the mover's expected outcome it gave away."""
    player = load_agent(agent, moves.game if isinstance(moves, State) else game, sims)
    require_fixed_by_moves(player.game)
    spec, final = player.game.spec, moves if isinstance(moves, State) else State(player.game, moves)
    if spec.scored or not spec.perfect_information:
        raise InputError(
            f"a review needs a game that is won or lost in the open, and {player.game.label} is not"
        )
    batch, count = player.game.batch(len(final.history) + 1), len(final.history) + (not final.over)
    first = State.from_board(player.game, final.board) if final.board else State(player.game)
    batch.copy(_ONLY, first.batch, _ONLY, _ONLY.astype(np.uint64))
    for step, (_, move) in enumerate(final.history):
        batch.branch(_ONLY + step + 1, _ONLY + step, _ONLY + move)
    found, judgements = examine(player, batch, [""] * count), []
    for step, (seat, move) in enumerate(final.history):
        here, name = found[step], _as_move(spec.move_names(seat)[move])
        if here.value is None:
            raise InputError(f"{player.name} gives no values, so it cannot review a game")
        played = next(candidate for candidate in here.candidates if candidate.move == name)
        # The next position's own search knows more than the few visits that a poor move got.
        if step + 1 == count:
            after = batch.outcome.item(step + 1, spec.team_of[seat])
        elif spec.team_of[batch.seat[step + 1]] == spec.team_of[seat]:
            after = found[step + 1].value
        else:
            after = -(found[step + 1].value or 0) if spec.teams == 2 else played.value
        after = here.value if after is None else after
        loss = (here.value - after) * (name != here.best)
        mark = next((mark for mark, least in MARKS.items() if loss >= least), None)
        names = played.label or str(name), here.label or str(here.best)
        judgements.append(Judgement(step + 1, seat, *names, here.value, after, mark))
    return judgements


def examine(agent: Agent, batch: Batch, texts: Sequence[str]) -> list[Analysis]:
    """Analyse the first slots of a batch. `texts` say what position each one holds."""
    from sparring.agents.searching import SearchAgent  # Search kernels are slow to import.

    require_askable(agent)
    ask = _searched if isinstance(agent, SearchAgent) else _asked
    analyses: list[Analysis] = []
    for part, turn in in_parts(batch, len(texts)):
        for row, thought in enumerate(ask(agent, turn, agent.remember(part.size))):
            analyses.append(_described(part, row, turn.masks[row], texts[len(analyses)], thought))
    return analyses


@dataclass(frozen=True)
class _Thought:
    """The arrays are `[moves]`."""

    line: list[int]
    value: float | None
    policy: np.ndarray | None
    priors: np.ndarray | None
    visits: np.ndarray | None = None
    values: np.ndarray | None = None
    proven: Proven | None = None


def _searched(agent: Any, turn: Turn, memory: Any) -> Iterable[_Thought]:
    from sparring.search.layout import LOSS, SETTLED, WIN

    found, roots = agent.examine(turn, memory)
    results: dict[int, Proven] = {} if agent.game.spec.scored else {WIN: "win", LOSS: "loss", SETTLED: "draw"}
    for row, (root, best, value) in enumerate(
        zip(roots, found.moves.tolist(), found.outcomes.tolist(), strict=True)
    ):
        proof = found.proofs.item(row)
        proven = None if proof == SETTLED and value else results.get(proof)
        line = root.lines.get(best, [best])
        yield _Thought(line, value, found.policies[row], root.priors, root.visits, root.values, proven)


def _asked(agent: Agent, turn: Turn, memory: Any) -> Iterable[_Thought]:
    decision, _ = agent.act(turn, memory)
    for row in range(len(turn)):
        value = None if decision.values is None else decision.values.item(row)
        policy = None if decision.policies is None else decision.policies[row]
        yield _Thought([int(decision.actions[row, 0])], value, policy, policy)


def _described(batch: Batch, slot: int, mask: np.ndarray, text: str, thought: _Thought) -> Analysis:
    seat, best = int(batch.seat[slot]), thought.line[0]
    names, labels = batch.spec.move_names(seat), batch.labels(slot, seat)

    def candidate(move: int) -> Candidate:
        value = (
            None if thought.values is None or np.isnan(thought.values[move]) else thought.values.item(move)
        )
        visits = 0 if thought.visits is None else thought.visits.item(move)
        prior = None if thought.priors is None else round(thought.priors.item(move), 6)
        return Candidate(
            _as_move(names[move]), value and round(value, 6), visits, prior, labels.get(names[move])
        )

    by_move = {move: candidate(move) for move in np.flatnonzero(mask).tolist()}
    order = sorted(
        by_move, key=lambda move: (move != best, -by_move[move].visits, -(by_move[move].prior or 0))
    )
    line, line_labels = _named_line(batch, slot, thought.line, bool(labels))
    return Analysis(
        text,
        line[0],
        thought.value and round(thought.value, 6),
        None if thought.policy is None else [round(share, 7) for share in thought.policy.tolist()],
        labels.get(names[best]),
        line,
        [by_move[move] for move in order],
        thought.proven,
        line_labels,
    )


def _named_line(
    batch: Batch, slot: int, line: list[int], has_labels: bool
) -> tuple[list[Move], list[str] | None]:
    """A move's label, and with unlike seats its name, depends on the position, so the line is played."""
    if batch.spec.uniform_moves and not has_labels:
        return [_as_move(batch.spec.move_names()[move]) for move in line], None
    ahead, names, labels = batch.game.batch(1), [], []
    ahead.copy(_ONLY, batch, _ONLY + slot, batch.seeds[[slot]])
    for move in line:
        names.append(batch.spec.move_names(seat := int(ahead.seat[0]))[move])
        labels.append(ahead.labels(0, seat).get(names[-1], names[-1]))
        ahead.branch(_ONLY, _ONLY, _ONLY + move)
    return list(map(_as_move, names)), labels if has_labels else None


def _as_move(name: str) -> Move:
    return int(name) if re.fullmatch("0|[1-9][0-9]*", name) else name
