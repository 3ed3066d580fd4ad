"""What an agent is asked, and what it answers."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from sparring.agents.scoresheet import Scoresheet
from sparring.agents.terms import TimeControl
from sparring.errors import InputError, SparringError, unknown
from sparring.games.classes import ClassGame
from sparring.games.dealing import Dealer
from sparring.games.interface import Batch, Game
from sparring.games.own_spaces import OwnSpaces, Shown
from sparring.games.seeds import derive
from sparring.games.shown import ShownBatch
from sparring.games.state import State

NO_MOVE = -1
Value = TypeVar("Value")


class _Lazy(Generic[Value]):
    """`functools.cached_property` without Python 3.11's lock, which all instances and threads share."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, turn: Any, owner: type | None = None) -> Value:
        if turn is None:
            return self  # type: ignore[return-value]
        value = turn.__dict__[self._name] = self._compute(turn)
        return value


@dataclass(frozen=True, eq=False)
class Turn:
    """The games in which an agent must act now, with a row for each of its active seats.

    The batch must not change while a turn is in use, because most attributes are computed when first read.
    """

    _batch: Batch
    slots: np.ndarray
    seats: np.ndarray
    last_moves: np.ndarray
    """`[rows]`: the previous move, in a perfect-information game with plain moves, or else `NO_MOVE`."""
    moves: Sequence[tuple[int, int]] = ()
    """The seat and the move of each step so far, if the turn has one row and the asker keeps them."""
    sheets: Mapping[int, Scoresheet] | None = None
    """Each slot's clocks, if the asker keeps any."""
    shown: dict[str, np.ndarray] | None = None
    """Observations that take the place of the batch's."""

    @classmethod
    def of(cls, batch: Batch, slots: np.ndarray) -> "Turn":
        """Return the turn of whoever is to move in these slots of a turn-based game."""
        return cls(batch, slots, batch.seat[slots].astype(np.int64), np.full(len(slots), NO_MOVE))

    def __len__(self) -> int:
        return len(self.slots)

    def rows(self, rows: np.ndarray | slice) -> "Turn":
        """Return a turn with only those rows."""
        parts = self.slots[rows], self.seats[rows], self.last_moves[rows]
        shown = self.shown and {name: values[rows] for name, values in self.shown.items()}
        return Turn(self._batch, *parts, self.moves, self.sheets, shown)

    def seeing(self, observations: dict[str, np.ndarray]) -> "Turn":
        """Return the same turn with other observations."""
        return replace(self, shown=observations)

    def sheet(self, row: int) -> Scoresheet | None:
        return self.sheets.get(self.slots.item(row)) if self.sheets else None

    @_Lazy
    def observations(self) -> dict[str, np.ndarray]:
        """The observations by name, each `[rows, *shape]`."""
        return self.shown or self._batch.observe(self.slots, self.seats)

    @_Lazy
    def masks(self) -> np.ndarray:
        """`[rows, mask_width]`: which choices are legal."""
        return self._batch.legal(self.slots, self.seats)

    @_Lazy
    def steps(self) -> np.ndarray:
        """`[rows]`: how many steps each game has taken."""
        return self._batch.steps[self.slots]

    @_Lazy
    def seeds(self) -> np.ndarray:
        """`[rows]`: a uint64 for each decision's random choices, fixed by the game's seed, seat and step.

        The game's seed can be recovered from it, so never pass it unchanged to another person's program.
        """
        return derive(self._batch.seeds[self.slots], self.steps.astype(np.int64) << 8 | self.seats)

    @property
    def seed_parts(self) -> tuple[np.ndarray, ...]:
        """All games' seeds and steps, `slots` and `seats`, for compiled code that derives its own seeds."""
        return self._batch.seeds, self._batch.steps, self.slots, self.seats

    def serial(self, row: int) -> int:
        """Pack that row's game seed, step and seat into one number to hash. This is faster than `seeds`."""
        slot = self.slots.item(row)
        return self._batch.seeds.item(slot) << 40 | self._batch.steps.item(slot) << 8 | self.seats.item(row)

    @property
    def states(self) -> Batch | None:
        """The batch from which to copy `slots`. It is None if that would reveal hidden information."""
        spec = self._batch.spec
        return self._batch if spec.perfect_information and spec.copyable else None

    @property
    def dealer(self) -> Dealer:
        """What a search gets in place of `states`, where those would reveal hidden information."""
        return Dealer(self._batch)

    @property
    def history(self) -> Sequence[tuple[int, int]] | None:
        """The `moves` that led to a turn of one row, or None if they are not all known."""
        return self.moves if len(self.moves) == self._batch.steps.item(self.slots.item()) else None

    def describe(self, row: int) -> Any:
        """Return what that row's seat may know, as JSON values, or None if the game has no description."""
        return self._batch.describe(self.slots.item(row), self.seats.item(row))

    def labels(self, row: int) -> Mapping[str, str]:
        """Map the names of that row's legal moves to labels for people. It is empty if the names suffice."""
        return self._batch.labels(self.slots.item(row), self.seats.item(row))

    def glance(self, row: int, observes: bool) -> tuple[int, list[bool], dict[str, Any]]:
        """Return that row's step, mask and, if it `observes`, observations, as plain Python values."""
        slot = self.slots.item(row)
        return self._batch.steps.item(slot), *self._batch.glance(slot, self.seats.item(row), observes)

    def text(self, row: int) -> str | None:
        """Return that row's game as terminal text, or None if that would reveal hidden information."""
        return self._batch.text(int(self.slots[row])) if self._batch.spec.perfect_information else None

    def baseline(self) -> np.ndarray:
        """Return the actions of the game's scripted agent, `[rows, action_width]`."""
        return self._batch.baseline(self.slots, self.seats, self.seeds)


@dataclass(frozen=True, eq=False)
class Decision:
    """An answer for each row of a turn."""

    actions: np.ndarray
    """`[rows, action_width]`: the actions, as float32."""
    forfeits: Mapping[int, str] = field(default_factory=dict)
    """The rows that give up their game, each with the reason."""
    values: np.ndarray | None = None
    """`[rows]`: the outcome that the seat expects with best play, from −1 to 1."""
    policies: np.ndarray | None = None
    """`[rows, mask_width]`: how the agent rates the moves, as probabilities."""


class PredictMemory:
    """What an agent carries from one call of `predict` to the next. Each call changes it in place."""

    def __init__(self, agent: "Agent", rows: int) -> None:
        self.agent, self.batch, self.inner = agent, ShownBatch(agent.game, rows), agent.remember(rows)
        self.stacks = agent.game.own_spaces(0).stacks(rows)
        self.reset(np.arange(rows))

    def reset(self, rows: Any) -> None:
        """Forget the past of some rows, in which new games begin. Give indices, or a bool for each."""
        slots = np.arange(self.batch.size)[np.asarray(rows)]
        self.batch.seeds[slots], self.batch.steps[slots] = derive(random.getrandbits(64), slots), 0
        self.agent.forget(self.inner, slots)
        if self.stacks:
            self.stacks.clear(slots)


class Agent(ABC):
    """Chooses actions for a batch of games. Everything that changes during play is kept in its memory."""

    game: Game
    name: str
    deterministic: bool = False
    """Whether the same position always gets the same action."""
    recurrent: bool = False
    """Whether the agent's earlier observations in a game affect its actions."""
    searches: bool = False
    """Whether it plays by a tree search in this process."""
    trusted: bool = False
    """Whether the agent's actions are always legal, so that nobody needs to check them."""
    time_control: TimeControl | None = None
    """Its clock for a whole game at a table."""
    saved_at: str | None = None
    """The saved agent or the run that it was loaded from, if any."""

    @property
    def fingerprint(self) -> str:
        """A string that changes when the agent's program, weights or settings do."""
        return self.name

    def with_sims(self, sims: int) -> "Agent":
        """Return the same agent, searching with that many simulations."""
        raise InputError(f"'{self.name}' does not search, so it takes no 'sims'")

    def within(self, seconds: float | None, cores: int | None = None) -> "Agent":
        """Return the same agent, keeping to a clock of that many seconds a move, and to that many cores."""
        return self

    def on(self, game: Game) -> "Agent":
        """Return the same agent for another instance of its game, such as one in a worker process."""
        return self

    def remember(self, slots: int) -> Any:
        """Return a fresh memory for playing in a batch of that size."""
        return None

    def forget(self, memory: Any, slots: np.ndarray) -> None:  # noqa: B027 - few agents have anything to forget.
        """Clear the memory of these slots, in which new games begin."""

    @abstractmethod
    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        """Choose an action for each row of the turn, and give the memory to use next time."""

    def predict(
        self, observation: Any, mask: Any = None, memory: Any = None, *, seat: int | str | None = None
    ) -> tuple[Any, Any]:
        """Return `(action, memory)` for one observation or a batch, in the game's own spaces and units.

        mask: Which choices are legal. By default all are, or those in the observation's `action_mask`.
        memory: What the last call in this game returned, or None at its start. It holds any stacked frames.
        seat: Who is to act, if the seats differ: a number, a role, or PettingZoo's name of the agent.
        """
        if (spaces := self._own_spaces.get(seat)) is None:
            spaces = self._own_spaces[seat] = self.game.own_spaces(_seat_named(self.game, seat))
        shown = spaces.read(observation, mask)
        actions, memory = self.answer(spaces.seat, shown, memory)
        return spaces.actions(actions) if shown.is_batch else spaces.action(actions.tolist()[0]), memory

    @cached_property
    def _own_spaces(self) -> dict[int | str | None, OwnSpaces]:
        return {}

    def answer(self, seat: int, shown: Shown, memory: PredictMemory | None) -> tuple[np.ndarray, Any]:
        """Give the actions and the memory of `predict`, from observations alone."""
        slots = np.arange(len(shown.masks))
        memory = PredictMemory(self, len(slots)) if memory is None else memory
        if not (
            isinstance(memory, PredictMemory) and memory.agent is self and memory.batch.size == len(slots)
        ):
            raise InputError("the memory is not what this agent's last `predict` returned for as many rows")
        seen, seats = shown.seen, np.full_like(slots, seat)
        if shown.needs_stacking and memory.stacks:
            memory.stacks.push(slots, seats, seen)
            seen = memory.stacks.read(slots, seats)
        memory.batch.show(seen, shown.masks)
        turn = Turn(memory.batch, slots, seats, np.full_like(slots, NO_MOVE))
        decision, memory.inner = self.act(turn, memory.inner)
        memory.batch.steps += 1
        for reason in decision.forfeits.values():
            raise SparringError(f"{self.name} gave no action: {reason}")
        return decision.actions, memory

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self.game.label}>"

    def choose(self, state: State | str | Iterable[object] | Any) -> Any:
        """Return the name of a move for a `State`, or for the moves played so far (`"4453"`).

        For a game written as a class, `state` may be an instance of it. The result is then one of its
        `moves`.
        """
        game, only = self.game, np.zeros(1, np.int64)
        if self.recurrent and not isinstance(state, State):
            raise InputError(
                f"{self.name} remembers its earlier turns, so give it one State for the whole game"
            )
        if isinstance(game, ClassGame) and hasattr(state, "legal_moves") and hasattr(state, "apply"):
            adopted = game.batch(1)
            adopted.adopt(only, [state], only.astype(np.uint64))
            return game.moves[self._move_in(adopted)]
        if not isinstance(state, State):
            state = State(game, state)
            if not game.spec.deterministic:
                raise InputError(f"{game.label} has chance, so its moves do not fix a position. Give a State")
        memory = state.memories.setdefault(self, self.remember(1)) if self.recurrent else None
        return game.spec.move_names(state.seat)[self._move_in(state.batch, memory, state.history)]

    def _move_in(self, batch: Batch, memory: Any = None, moves: Sequence[tuple[int, int]] = ()) -> int:
        if batch.game.label != self.game.label:
            raise InputError(f"{self.name} plays {self.game.label}, not {batch.game.label}")
        if batch.over(0):
            raise InputError("the game is over, so there is no move to choose")
        last = moves[-1][1] if moves and batch.spec.perfect_information else NO_MOVE
        turn = replace(Turn.of(batch, np.zeros(1, np.int64)), moves=moves, last_moves=np.array([last]))
        decision, _ = self.act(turn, memory or self.remember(1))
        if decision.forfeits:
            raise SparringError(f"{self.name} gave no move: {decision.forfeits[0]}")
        return int(decision.actions[0, 0])


def _seat_named(game: Game, seat: int | str | None) -> int:
    spec, names = game.spec, game.seat_names
    roles = [place.role for place in spec.seats]
    if seat is None and len(spec.roles) == 1 and not (len(names) > 1 and game.own_spaces(0).depends_on_seat):
        return 0
    if seat is None:
        raise InputError(
            f"the seats of {game.label} differ, so `predict` needs seat=, such as 0 or '{names[0]}'"
        )
    for known in (list(range(len(names))), names, roles):
        if seat in known:
            return known.index(seat)  # type: ignore[arg-type]
    raise unknown("seat", str(seat), [*names, *roles])
