"""The worker's program: load the game, then answer calls on its batches until sparring disconnects."""

import json
import math
import os
import sys
import warnings
from typing import Any

import numpy as np

from sparring.errors import InputError, SparringError
from sparring.games.blame import explain
from sparring.games.hangs import limit_calls
from sparring.games.interface import Batch, Game, status_dtype
from sparring.games.loading import make_game
from sparring.games.workers.hangs import answer_probes
from sparring.games.workers.wire import WorkerReply, pack_picture, signature
from sparring.processes.channel import Channel, Message


class Calls:
    """Has a method for each request. Each takes integers, the first naming the batch, and then arrays."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.batches: dict[int, Batch] = {}
        self._status = status_dtype(game.spec)
        self._status_names = list(self._status.names or ())

    def batch(self, number: int, size: int) -> WorkerReply:
        self.batches[number] = self.game.batch(size)
        return WorkerReply()

    def free(self, numbers: np.ndarray) -> WorkerReply:
        for number in numbers.tolist():
            del self.batches[number]
        return WorkerReply()

    def reset(self, number: int, slots: np.ndarray, seeds: np.ndarray) -> WorkerReply:
        self.batches[number].reset(slots, seeds)
        return self._next_turn(number, slots)

    def step(self, number: int, slots: np.ndarray, actions: np.ndarray) -> WorkerReply:
        self.batches[number].step(slots, actions)
        return self._next_turn(number, slots)

    def branch(self, number: int, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> WorkerReply:
        self.batches[number].branch(slots, parents, moves)
        return self._statuses(number, slots, parents)  # The parents' random states change too.

    def expand(self, number: int, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> WorkerReply:
        """Branch, and add the masks and observations that a search is about to ask for."""
        statuses = self.branch(number, slots, parents, moves).arrays
        return WorkerReply(None, [*statuses, *self._turn(number, slots)])

    def copy(
        self, number: int, source: int, slots: np.ndarray, source_slots: np.ndarray, dice: np.ndarray
    ) -> WorkerReply:
        self.batches[number].copy(slots, self.batches[source], source_slots, dice)
        return self._statuses(number, slots)

    def play_out(self, number: int, slots: np.ndarray) -> WorkerReply:
        self.batches[number].play_out(slots)
        return self._statuses(number, slots)

    def redeal(self, number: int, slots: np.ndarray, seats: np.ndarray) -> WorkerReply:
        self.batches[number].redeal(slots, seats)
        return self._statuses(number, slots)

    def observe(self, number: int, slots: np.ndarray, seats: np.ndarray) -> WorkerReply:
        seen = self.batches[number].observe(slots, seats)
        return WorkerReply(None, [seen[name] for name in self.game.spec.observations])

    def legal(self, number: int, slots: np.ndarray, seats: np.ndarray) -> WorkerReply:
        return WorkerReply(None, [self.batches[number].legal(slots, seats)])

    def targets(self, number: int, slots: np.ndarray, seats: np.ndarray) -> WorkerReply:
        return WorkerReply(None, [self.batches[number].targets(slots, seats)])

    def baseline(self, number: int, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> WorkerReply:
        return WorkerReply(None, [self.batches[number].baseline(slots, seats, seeds)])

    def eliminated(self, number: int, slots: np.ndarray) -> WorkerReply:
        return WorkerReply(None, [self.batches[number].eliminated(slots)])

    def why_lost(self, number: int, slot: int) -> WorkerReply:
        return WorkerReply(self.batches[number].why_lost(slot))

    def describe(self, number: int, slot: int, seat: int) -> WorkerReply:
        return self._plain("describe", self.batches[number].describe(slot, seat))

    def text(self, number: int, slot: int) -> WorkerReply:
        return WorkerReply(self.batches[number].text(slot))

    def labels(self, number: int, slot: int, seat: int) -> WorkerReply:
        return WorkerReply(dict(self.batches[number].labels(slot, seat)))

    def picture(self, number: int, slot: int) -> WorkerReply:
        return self._plain("picture", pack_picture(self.batches[number].picture(slot)))

    def _next_turn(self, number: int, slots: np.ndarray) -> WorkerReply:
        """Reply with the slots' statuses, then the masks and observations of any active seats."""
        return WorkerReply(None, [*self._statuses(number, slots).arrays, *self._turn(number, slots)])

    def _turn(self, number: int, slots: np.ndarray) -> list[np.ndarray]:
        batch = self.batches[number]
        rows, seats = np.nonzero(batch.active[slots])
        turn = slots[rows], seats.copy()
        return [batch.legal(*turn), *self.observe(number, *turn).arrays] if len(rows) else []

    def _statuses(self, number: int, *groups: np.ndarray) -> WorkerReply:
        """Reply with the status fields as raw bytes, without the fields that the game added."""
        batch = self.batches[number]
        if batch.states.dtype == self._status:
            return WorkerReply(None, [batch._raw[slots] for slots in groups])
        statuses = [batch.states[self._status_names][slots].astype(self._status) for slots in groups]
        return WorkerReply(None, [status.view(f"V{status.itemsize}") for status in statuses])

    def _plain(self, call: str, value: Any) -> WorkerReply:
        try:
            return WorkerReply(json.loads(json.dumps(value, default=lambda array: array.tolist())))
        except (AttributeError, TypeError, ValueError) as error:
            raise SparringError(f"{self.game.label}: `{call}` must give plain values: {error}") from None


def serve(channel: Channel, reference: str, interpreted: bool) -> None:
    try:
        game = _load(reference, interpreted)
    except BaseException as error:
        channel.send(Message(json.dumps(_failure(error, reference, None))))
        return
    calls = Calls(game)
    with warnings.catch_warnings(record=True) as warned:
        channel.send(Message(json.dumps({"value": [os.getpid(), signature(game.spec)]})))
        while True:
            while (request := channel.receive()) is None:
                pass
            name, *numbers = request.text.split()
            try:
                value, answers = getattr(calls, name)(*map(int, numbers), *request.arrays)
                reply = {} if value is None else {"value": value}
            except BaseException as error:  # A game may call `sys.exit`.
                reply, answers = _failure(error, game.name, game), []
            if warned:
                reply["warnings"] = [
                    (str(one.message), one.category.__name__, one.filename, one.lineno) for one in warned
                ]
                warned.clear()
            channel.send(Message(json.dumps(reply) if reply else "", answers))


def _load(reference: str, interpreted: bool) -> Game:
    """Load the game without warnings, which the parent showed when it loaded the same game."""
    with warnings.catch_warnings(record=True):
        game = make_game(reference)
        game = game.interpreted() if interpreted else game
        limit_calls(game, math.inf)  # The parent times the calls, and can stop any hang.
        game.batch(0)  # Any compiling then counts as start-up.
    return game


def _failure(error: BaseException, name: str, game: Game | None) -> dict[str, Any]:
    ours = isinstance(error, SparringError)
    message = str(error) if ours else f"{name}: {explain(error, game.sources if game else ())}"
    return {"error": message, "bad_input": isinstance(error, InputError)}


def main() -> None:
    connection, memory, reference, interpreted = json.loads(sys.argv.pop())
    channel = Channel.join(connection, memory)
    # The pipe that was standard output carries stack traces, and the game's prints are discarded.
    answer_probes(channel, traces=os.dup(1))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        serve(channel, reference, interpreted)
    except (EOFError, ConnectionError):
        return


if __name__ == "__main__":
    main()
