"""The one play loop: a batch of games, with an agent in each seat."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count, pairwise
from typing import Protocol, Self

import numpy as np

from sparring.agents.interface import NO_MOVE, Agent, Decision, Turn
from sparring.agents.scoresheet import MoveReport, Scoresheet, centipawns
from sparring.agents.slow import LONGEST_WAIT, MoveAnswer, SeatEnding, Session, SlowAgent
from sparring.errors import SparringError
from sparring.games.actions import are_legal
from sparring.games.interface import Batch, Game
from sparring.games.jit import njit
from sparring.processes.waiting import SECONDS_BEFORE_SLEEP, Waiter

# Without this limit, a field of many bots would run out of memory or of pipes.
MOST_SPARE_PROCESSES = 64


@dataclass(frozen=True)
class Forfeit:
    seat: int
    reason: str
    """For a bot this is `KIND: details`.

    Kinds are timeout, start-up, crash, illegal move, memory and output. An engine adds refusal and
    resignation.
    """


class Recorder(Protocol):
    """Watches a table's games. Training uses one to collect experience, and the arena to make replays."""

    def decided(self, turn: Turn, decision: Decision) -> None:
        """Note that an agent in this process has answered. Its games have not been stepped yet."""
        return  # A recorder may inherit this, if it needs only the steps.

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        """Note that these games took `actions: [slots, seats, action_width]`. Some may now be over."""


class Table:
    """A batch of games, in whose seats any of `agents` can play.

    A finished game stays in its slot until that slot is started again.

    A bot runs one process for each seat that it holds at once, and keeps them for its next games. So keep one
    table for a whole tournament, start no more games with bots than there are cores, and `close` the table or
    use `with`. A failure of ours, such as a process that cannot be launched, raises and is never a forfeit.

    Games get scoresheets if a bot or a clock is at the table, or with `is_decided`. That tells from a
    sheet and the number of steps whether the caller is going to `stop` the game.
    """

    def __init__(
        self,
        game: Game,
        agents: Sequence[Agent],
        size: int,
        recorder: Recorder | None = None,
        is_decided: Callable[[Scoresheet, int], object] | None = None,
    ) -> None:
        spec = game.spec
        self.batch = game.batch(size)
        self.agents = [agent.on(game) for agent in agents]
        self.playing = np.zeros(size, np.bool_)
        self.seating = np.zeros((size, len(spec.seats)), np.int64)
        self.forfeits: dict[int, Forfeit] = {}
        """The slots whose game ended in a forfeit. Their `batch.outcome` means nothing."""
        self.logs: dict[int, dict[int, str]] = {}
        """The capped log of each bot that printed anything in a slot's last game, by slot and then by seat.
        """
        self._recorder = recorder
        self.steps = 0
        """The number of steps that its games have made in all."""
        self._memories = [agent.remember(size) for agent in self.agents]
        self._actions = np.zeros((size, len(spec.seats), spec.action_width), np.float32)
        self._last_moves = np.full(size, NO_MOVE)
        self._answers: list[MoveAnswer] = []
        self._awaited: dict[int, dict[int, Session]] = {}
        """The slots whose seats have been asked, each with the seats that have yet to answer."""
        slow = {index: agent for index, agent in enumerate(agents) if isinstance(agent, SlowAgent)}
        self._is_patient = any(agent.takes_its_time for agent in slow.values())
        self._waiter = Waiter(0 if self._is_patient else SECONDS_BEFORE_SLEEP) if slow else None
        self.sheets: dict[int, Scoresheet] = {}
        self._is_decided = is_decided
        self._sheets_for_all = bool(is_decided) or any(agent.time_control for agent in agents)
        self._keeps_moves = bool(slow) and spec.plain_moves and spec.perfect_information
        self._moves: dict[int, list[tuple[int, int]]] = {}
        """Each slot's seats and moves so far, for engines that keep their own board."""
        self._rows = list(np.arange(max(size, len(spec.seats)))[:, None]) if slow else []
        self._sessions = {
            index: agent.open(self._waiter, self._answers.append)
            for index, agent in slow.items()
            if self._waiter
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every bot's processes. Games under way are dropped."""
        self.playing[:] = False
        for session in self._sessions.values():
            session.close()
        self._sessions.clear()
        if self._waiter:
            self._waiter.close()

    def start(self, slots: np.ndarray, seeds: np.ndarray, seating: np.ndarray | int) -> None:
        """Begin games. `seating: [slots, seats]` holds each seat's index into `agents`."""
        for slot in slots.tolist() if self._sessions else ():
            self._dismiss(slot)
            self.logs.pop(slot, None)
            self._moves[slot] = []
        self.batch.reset(slots, seeds)
        for agent, memory in zip(self.agents, self._memories, strict=True):
            agent.forget(memory, slots)
        self.seating[slots] = seating
        for slot in slots.tolist() if self._sessions or self._sheets_for_all else ():
            self.sheets[slot] = Scoresheet([self.agents[index].time_control for index in self.seating[slot]])
        self.playing[slots] = True
        self._last_moves[slots] = NO_MOVE
        for slot in slots.tolist() if self.forfeits else ():
            self.forfeits.pop(slot, None)

    def play_opening(self, slots: np.ndarray, actions: np.ndarray) -> None:
        """Step games with `actions: [slots, seats, action_width]` that no agent chose, unrecorded."""
        for row, slot in enumerate(slots.tolist() if self._keeps_moves else ()):
            seat = self.batch.seat.item(slot)
            self._moves[slot].append((seat, int(actions.item(row, seat, 0))))
        self.batch.step(slots, actions)

    def stop(self, slot: int) -> None:
        """End a game that is not over."""
        self.playing[slot] = False
        self._dismiss(slot)

    def lost(self, slots: np.ndarray) -> np.ndarray:
        """Return which of these games have no result, because the game's outside program failed."""
        if not self.batch.game.most_slots:
            return np.zeros(len(slots), np.bool_)
        return np.array([bool(self.batch.why_lost(slot)) for slot in slots.tolist()], np.bool_)

    def replace(self, index: int, agent: Agent) -> None:
        """Replace an agent that is in no game. Neither the old agent nor the new one may be a bot."""
        self.agents[index] = agent.on(self.batch.game)
        self._memories[index] = self.agents[index].remember(self.batch.size)

    def release(self, index: int) -> None:
        """End the processes that an agent keeps between games."""
        while (session := self._sessions.get(index)) and session.spares:
            session.drop_spare()

    def advance(self) -> np.ndarray:
        """Ask each agent once, step the games, and return the slots whose game has now ended.

        A game that waits for a bot stays as it is. If all are waiting, this blocks for 0.1 s at most.
        """
        if self._waiter:
            return self._advance_with_slow_agents(self._waiter)
        was_playing = self.playing.copy()
        slots, seats, starts = _list_turns(self.batch.active, was_playing, self.seating, len(self.agents))
        for index, (start, end) in enumerate(pairwise(starts.tolist())):
            if start < end:
                self._ask_now(index, slots[start:end], seats[start:end])
        self._step()
        return _close_games(was_playing, self.playing, self.batch.terminated, self.batch.truncated)

    def _advance_with_slow_agents(self, waiter: Waiter) -> np.ndarray:
        # There are few such games at a time, and for a few rows plain Python is faster than NumPy.
        playing, awaited = self.playing, self._awaited
        slots = playing.nonzero()[0].tolist()
        self._ask_idle_slots(slots)
        patience = LONGEST_WAIT if slots else 0
        for slot in slots:
            for session in awaited[slot].values():
                patience = min(patience, session.check_clocks())
            if not (awaited[slot] and playing[slot]):
                patience = 0
        # An engine prints many lines before its move.
        waiter.wait(0 if self._answers else patience, self._answers if self._is_patient else None)
        self._accept_answers()
        ended = [slot for slot in slots if not playing[slot]]
        if answered := [slot for slot in slots if not awaited[slot] and slot not in ended]:
            ended += self._step_answered(answered)
        for slot in ended:
            playing[slot] = False
            self._dismiss(slot)
        while ended and sum(session.spares for session in self._sessions.values()) > MOST_SPARE_PROCESSES:
            max(self._sessions.values(), key=lambda session: session.spares).drop_spare()
        return np.array(ended, np.int64)

    def _ask_idle_slots(self, slots: list[int]) -> None:
        """Ask for the next moves. Slow agents are asked first, so that they think while the others do."""
        quick: dict[int, list[tuple[int, int]]] = {}
        for slot in slots:
            if slot in self._awaited:
                continue
            awaited = self._awaited[slot] = {}
            self._actions[slot] = 0
            for seat in compress(count(), self.batch.active[slot].tolist()):
                index = self.seating.item(slot, seat)
                if session := self._sessions.get(index):
                    awaited[seat] = session
                    row, last_move = self._rows[slot], self._last_moves[slot : slot + 1]
                    session.ask(
                        Turn(self.batch, row, self._rows[seat], last_move, self._moves[slot], self.sheets)
                    )
                else:
                    quick.setdefault(index, []).append((slot, seat))
        for index, places in quick.items():
            self._ask_now(index, *np.array(places).T.copy())

    def _accept_answers(self) -> None:
        for turn, action, forfeit, report in self._answers:
            slot, seat = turn.slots.item(), turn.seats.item()
            del self._awaited[slot][seat]
            self._actions[slot, seat] = action
            if forfeit:
                self.forfeits.setdefault(slot, Forfeit(seat, forfeit))
                self.playing[slot] = False
            else:
                self.sheets[slot].add(self.batch.steps.item(slot), seat, report)
        self._answers.clear()

    def _step_answered(self, answered: list[int]) -> list[int]:
        """Step the games whose seats have all answered, and return the slots whose game is now over."""
        batch, slots = self.batch, np.array(answered)
        actions = self._actions.take(slots, axis=0)
        for slot in answered:
            del self._awaited[slot]
            if self._keeps_moves:
                seat = batch.seat.item(slot)
                self._last_moves[slot] = move = int(self._actions.item(slot, seat, 0))
                self._moves[slot].append((seat, move))
        batch.step(slots, actions)
        self.steps += len(slots)
        ended = [slot for slot in answered if batch.terminated[slot] or batch.truncated[slot]]
        if self._is_patient and self._keeps_moves:  # An engine can think while the move is recorded.
            self._ask_idle_slots(
                [slot for slot in answered if slot not in ended and self._may_ask_early(slot)]
            )
        if self._recorder:
            self._recorder.stepped(batch, slots, actions)
        return ended

    def _may_ask_early(self, slot: int) -> bool:
        is_decided = self._is_decided and self._is_decided(self.sheets[slot], self.batch.steps.item(slot))
        return not is_decided and self.seating.item(slot, self.batch.seat.item(slot)) in self._sessions

    def _dismiss(self, slot: int) -> None:
        """Tell the slow agents in a slot that its game is over, and keep their logs."""
        self._awaited.pop(slot, None)
        self._answers[:] = [answer for answer in self._answers if answer.turn.slots.item() != slot]
        for seat, index in enumerate(self.seating[slot].tolist()):
            session = self._sessions.get(index)
            if session and (log := session.finish(slot, seat, self._ending(slot, seat))):
                self.logs.setdefault(slot, {})[seat] = log

    def _ending(self, slot: int, seat: int) -> SeatEnding:
        if slot in self.forfeits:
            return SeatEnding(None, "forfeit")
        if self.batch.terminated[slot] or self.batch.truncated[slot]:
            outcome = self.batch.outcome.item(slot, self.batch.spec.seats[seat].team)
            return SeatEnding(outcome, "finished" if self.batch.terminated[slot] else "truncated")
        return SeatEnding(None, "abandoned")

    def _ask_now(self, index: int, slots: np.ndarray, seats: np.ndarray) -> None:
        turn = Turn(self.batch, slots, seats, self._last_moves[slots], (), self.sheets)
        began = self._sheets_for_all and time.monotonic()
        decision, self._memories[index] = self.agents[index].act(turn, self._memories[index])
        if began:
            self._note(turn, decision, (time.monotonic() - began) / len(slots))
        self._accept(self.agents[index], turn, decision)

    def _note(self, turn: Turn, decision: Decision, seconds: float) -> None:
        for row, (slot, seat) in enumerate(zip(turn.slots.tolist(), turn.seats.tolist(), strict=True)):
            score = None if decision.values is None else centipawns(decision.values.item(row))
            self.sheets[slot].add(self.batch.steps.item(slot), seat, MoveReport(seconds, score))

    def _accept(self, agent: Agent, turn: Turn, decision: Decision) -> None:
        shape = len(turn), self._actions.shape[2]
        if (actions := np.ascontiguousarray(decision.actions, np.float32)).shape != shape:
            raise SparringError(f"{agent.name} gave actions shaped {actions.shape}, not {shape}")
        forfeits = dict(decision.forfeits)
        if not agent.trusted:
            legal = are_legal(self.batch.spec, turn.seats, turn.masks, actions)
            for row in np.flatnonzero(~legal).tolist():
                forfeits.setdefault(row, f"illegal action {actions[row].tolist()}")
        for row, reason in forfeits.items():
            self.forfeits.setdefault(int(turn.slots[row]), Forfeit(int(turn.seats[row]), reason))
            self.playing[turn.slots[row]] = False
        _place_actions(self._actions, turn.slots, turn.seats, actions)
        if self._recorder:
            self._recorder.decided(turn, decision)

    def _step(self) -> None:
        spec = self.batch.spec
        notes_moves = spec.plain_moves and spec.perfect_information
        slots, actions = _gather_actions(
            self.batch.active, self.playing, self._actions, self._last_moves, notes_moves
        )
        self.batch.step(slots, actions)
        self.steps += len(slots)
        if self._recorder:
            self._recorder.stepped(self.batch, slots, actions)


# These kernels keep the books of each step. In NumPy that would cost more than a quick game does.


@njit(cache=True, boundscheck=True)
def _list_turns(
    active: np.ndarray, playing: np.ndarray, seating: np.ndarray, agents: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the slots and seats that must act, grouped by agent, and where each agent's group starts."""
    starts = np.zeros(agents + 2, np.int64)
    for slot in range(len(playing)):
        for seat in range(active.shape[1] if playing[slot] else 0):
            starts[seating[slot, seat] + 2] += active[slot, seat]
    for agent in range(agents):
        starts[agent + 2] += starts[agent + 1]
    slots, seats = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    for slot in range(len(playing)):
        for seat in range(active.shape[1] if playing[slot] else 0):
            if active[slot, seat]:
                row = starts[seating[slot, seat] + 1]
                slots[row], seats[row], starts[seating[slot, seat] + 1] = slot, seat, row + 1
    return slots, seats, starts[:-1]


@njit(cache=True)
def _gather_actions(
    active: np.ndarray, playing: np.ndarray, decided: np.ndarray, last_moves: np.ndarray, notes_moves: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots to step and their actions. A seat that is not active gets zeros."""
    slots, actions, count = np.empty(len(playing), np.int64), np.zeros(decided.shape, np.float32), 0
    for slot in range(len(playing)):
        acted = False
        for seat in range(active.shape[1] if playing[slot] else 0):
            if active[slot, seat]:
                acted = True
                for column in range(decided.shape[2]):
                    actions[count, seat, column] = decided[slot, seat, column]
                if notes_moves:
                    last_moves[slot] = decided[slot, seat, 0]
        slots[count] = slot
        count += acted
    return slots[:count], actions[:count]


@njit(cache=True)
def _place_actions(decided: np.ndarray, slots: np.ndarray, seats: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(slots)):
        for column in range(decided.shape[2]):
            decided[slots[row], seats[row], column] = actions[row, column]


@njit(cache=True)
def _close_games(
    was_playing: np.ndarray, playing: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
) -> np.ndarray:
    """Return the slots whose game has just ended, by its rules or by a forfeit, and clear their `playing`."""
    ended, count = np.empty(len(playing), np.int64), 0
    for slot in range(len(playing)):
        playing[slot] &= not (terminated[slot] or truncated[slot])
        ended[count] = slot
        count += was_playing[slot] and not playing[slot]
    return ended[:count]
