"""One game between a person and an agent, advanced one step at a time."""

import secrets
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from sparring.agents.human import Visitor, move_named, view
from sparring.agents.interface import NO_MOVE, Agent, Decision, Turn
from sparring.agents.moves import IllegalMove, read_move
from sparring.arena.replays.recorder import RecordedGame, ReplayRecorder
from sparring.errors import GameError, InputError
from sparring.games.actions import are_legal
from sparring.games.controls import Pad
from sparring.games.drawing import Picture
from sparring.play.earnings import Earnings
from sparring.play.returns import forfeit_returns
from sparring.play.table import Forfeit, Table
from sparring.store.records import Ending, Result, forfeit_outcomes
from sparring.store.replays import Replay
from sparring.web.play.unfinished import Unfinished

_ONLY = np.zeros(1, np.int64)
HUMAN_PREFIX = "human:"


class _ReplayingAgent(Agent):
    """Wraps an agent to replay `actions: [seats, action_width]` while they are set, and to play otherwise."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self.game, self.name, self.trusted = agent, agent.game, agent.name, agent.trusted
        self.actions: np.ndarray | None = None

    def remember(self, slots: int) -> Any:
        return self._agent.remember(slots)

    def forget(self, memory: Any, slots: np.ndarray) -> None:
        self._agent.forget(memory, slots)

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        if self.actions is None:
            return self._agent.act(turn, memory)
        if self._agent.recurrent:  # A recurrent agent must see each step again to rebuild its memory.
            memory = self._agent.act(turn, memory)[1]
        return Decision(self.actions[turn.seats]), memory


class HumanGame:
    """A game in which the person takes `seat` and the agent takes all the others. It is not thread-safe."""

    def __init__(self, agent: Agent, opponent: str, person: str, seat: int, seed: int | None = None) -> None:
        self.game, self.agent, self.seat, self.spec = agent.game, agent, seat, agent.game.spec
        self.player, self.own_moves, self.opening = HUMAN_PREFIX + person, 0, 0
        seating = np.arange(len(self.spec.seats)) == seat
        self.players = [self.player if is_person else opponent for is_person in seating]
        # The seed would reveal the dice, so the visitor neither chooses it nor sees it.
        self.seed = secrets.randbits(63) if seed is None else seed
        self._opponent, self._visitor = _ReplayingAgent(agent), Visitor(self.game)
        self._recorder = ReplayRecorder(self.game, renders=True, until_the_end=True)
        self._earnings = Earnings(self.spec, 1, self._recorder)
        self._table = Table(self.game, [self._opponent, self._visitor], 1, self._earnings)
        self._table.start(_ONLY, np.array([self.seed], np.uint64), seating.astype(np.int64))
        self.batch = self._table.batch
        self._recorder.began(self.batch, _ONLY)
        self.recording: RecordedGame = self._recorder.so_far(0)
        self.first_seat = None if self.spec.real_time else int(self.batch.seat[0])
        self._text = ""

    @property
    def over(self) -> bool:
        return not self._table.playing[0]

    @property
    def own_turn(self) -> bool:
        return not self.over and bool(self.batch.active[0, self.seat])

    @property
    def step(self) -> int:
        """The step that the person is told of. It grows with every change that they may know about."""
        if self.spec.secret_steps:
            return 2 * self.own_moves + (self.own_turn or self.over)
        return len(self.recording.actions)

    def reply(self) -> None:
        """Have the agent move. If the number of its moves is a secret, it makes all of them at once."""
        self.advance()
        while self.spec.secret_steps and not (self.over or self.own_turn):
            self.advance()

    def open_with(self, steps: np.ndarray) -> None:
        """Play a random opening, given as `[steps, seats, action_width]`."""
        for actions in steps:
            self.batch.step(_ONLY, actions[None])
            self._earnings.stepped(self.batch, _ONLY, actions[None])
            self.opening += 1

    def retrace(self, kept: Unfinished) -> bool:
        """Replay an unfinished game from its start, and return whether the rules still allow its moves."""
        for step, acted in enumerate(kept.actions):
            if (actions := self._allowed(acted)) is None:
                return False
            for name in ("values", "policies", "spots"):
                getattr(self.recording, name).extend(row for row in getattr(kept, name) if row[0] == step)
            if step < kept.opening:
                self.open_with(actions[None])
            else:
                self._opponent.actions, self._visitor.action[0] = actions, actions[self.seat]
                self.advance()
        self._opponent.actions = None
        return not (self.over or self.batch.over(0))

    def _allowed(self, acted: list[list[Any]]) -> np.ndarray | None:
        """Convert a recorded step to `[seats, action_width]`, or return None if it is not legal now."""
        spec, seats = self.spec, np.flatnonzero(self.batch.active[0])
        shaped = [row[0] for row in acted if len(row) == 1 + spec.action_width]
        if not acted or len(shaped) < len(acted) or shaped != seats.tolist():
            return None
        actions = np.zeros((len(spec.seats), spec.action_width), np.float32)
        actions[seats] = [row[1:] for row in acted]
        return (
            actions
            if are_legal(spec, seats, self.batch.legal(0 * seats, seats), actions[seats]).all()
            else None
        )

    def turn(self) -> Turn:
        return Turn(self.batch, _ONLY, _ONLY + self.seat, _ONLY + NO_MOVE)

    def legal(self) -> dict[str, list[str]]:
        """Return the person's legal choices for each head that is not continuous."""
        if not self.own_turn:
            return {}
        role, mask = self.spec.role_of(self.seat), self.turn().masks[0]
        return {
            name: list(compress(role.heads[name].names, mask[at])) for name, at in role.mask_columns.items()
        }

    def labels(self) -> Mapping[str, str]:
        """Return display labels for the person's choices, by name, where the game provides them."""
        return self.batch.labels(0, self.seat) if self.own_turn else {}

    def sight(self) -> Picture | str:
        """Return all that the person may see of the state, as a picture or as text."""
        picture = self.batch.picture(0)
        if picture and (self.spec.perfect_information or picture.marks_secrets):
            return picture._replace(shapes=picture.visible([self.seat]))
        # Some libraries' games can be observed only by the seat to move.
        if self.spec.perfect_information or self.own_turn or self.batch.over(0):
            self._text = view(self.game, self.turn(), 0)
        return self._text

    def move(self, move: Any) -> None:
        """Play the person's move: a choice's name or label, or an object with one for each head."""
        labels = self.labels()
        try:
            if isinstance(move, dict):
                move = {head: move_named(value, labels) for head, value in move.items()}
            else:
                move = move_named(move, labels)
            action = read_move(move, self.spec.role_of(self.seat), self.legal(), self.spec.action_width)
        except IllegalMove as error:
            raise InputError(f"illegal move: {error}") from None
        self._visitor.action[0] = action
        self.advance()

    def steer(self, pad: Pad) -> None:
        if self.own_turn:
            turn, action = self.turn(), self.batch.steer(0, self.seat, pad)
            self._visitor.action[0, : len(action)] = action
            if not are_legal(self.spec, turn.seats, turn.masks, self._visitor.action)[0]:
                raise GameError(f"{self.game.label}: `steer` gave the illegal action {list(action)}")
        self.advance()

    def advance(self) -> None:
        self.own_moves += self.own_turn
        self._table.advance()

    def give_up(self, reason: str) -> None:
        self._table.forfeits[0] = Forfeit(self.seat, reason)
        self._table.close()

    def result(self) -> Result:
        """Return the result of the finished game."""
        spec, steps = self.spec, len(self.recording.actions)
        sides = {seat.team: player for seat, player in zip(spec.seats, self.players, strict=True)}
        sides[spec.seats[self.seat].team] = self.player
        ending: Ending = "truncated" if self.batch.truncated[0] else "finished"
        outcomes, forfeiter, reason = tuple(self.batch.outcome[0].tolist()), None, ""
        if forfeit := self._table.forfeits.get(0):
            ending, forfeiter, reason = "forfeit", spec.seats[forfeit.seat].team, forfeit.reason
            outcomes = forfeit_outcomes(forfeiter, spec.teams)
        if spec.scored:
            earned = self._earnings.returns(0)
            returns = earned if forfeiter is None else forfeit_returns(self.game, forfeiter, earned)
            outcomes = tuple(returns.tolist())
        players = tuple(sides[team] for team in range(spec.teams))
        return Result(
            f"{self.seed:016x}", 0, 0, players, outcomes, steps, ending, forfeiter, reason, scored=spec.scored
        )

    def replay(self) -> Replay:
        """Return the replay of the finished game. This can be called only once."""
        game, spec = self.game, self.spec
        names = [spec.move_names(seat) for seat in range(len(spec.seats)) if spec.plain_moves]
        recorded = vars(self._recorder.take(0))
        return Replay(
            game.name,
            game.options,
            spec.version,
            self.seed,
            self.players,
            self.opening,
            move_names=names,
            **recorded,
        )
