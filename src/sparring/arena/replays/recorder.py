"""Record what happens at a table, to make replays of it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count
from typing import Any

import numpy as np

from sparring.agents.human import in_words
from sparring.agents.interface import Decision, Turn
from sparring.games.controls import Spot
from sparring.games.drawing import Picture
from sparring.games.functions import FunctionGame
from sparring.games.interface import Batch, Game
from sparring.games.spec import Spec

_STATES_RENDERED_AT_ONCE = 64
_LEAST_PROBABILITY = 0.005
# A longer description is raw numbers, which nobody reads.
_LONGEST_DESCRIPTION = 4000


@dataclass
class RecordedGame:
    """The fields of `Replay` that the recorder knows."""

    teams: list[int]
    heads: list[list[list[Any]]]
    hidden: bool
    step_seconds: float
    actions: list[list[list[float]]] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)
    policies: list[list[Any]] = field(default_factory=list)
    spots: list[list[Any]] = field(default_factory=list)
    descriptions: list[list[Any]] = field(default_factory=list)
    labels: list[list[Any]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


class ReplayRecorder:
    """A table's recorder that builds replays.

    With `renders`, it keeps each state's text and picture, which only a stored game needs. If the game's
    state is a single record, states are copied and rendered later in groups. That is quicker than rendering
    between two moves, when a bot is waiting and the CPU's caches are cold. With `until_the_end`, nothing is
    rendered before the game ends, so that a real-time game does not stutter.

    Bitmaps take megabytes for each game. With `most_filmed`, only that many games keep theirs.
    """

    def __init__(
        self, game: Game, renders: bool, until_the_end: bool = False, most_filmed: float = math.inf
    ) -> None:
        spec, pace = game.spec, game.step_seconds
        self._renders, self._until_the_end = renders, until_the_end
        self._render_batch = (
            game.batch(_STATES_RENDERED_AT_ONCE) if renders and isinstance(game, FunctionGame) else None
        )
        self._constants = spec.team_of.tolist(), _heads(spec), not spec.perfect_information, pace
        self._describes = not (spec.perfect_information or game.most_slots)
        # A game labels all of its moves or none, so the first answer says whether to go on asking.
        self._asks_labels = renders
        self._labels: dict[int, dict[int, Callable[[Iterable[str]], Mapping[str, str]]]] = {}
        self._recordings: dict[int, RecordedGame] = {}
        self._unrendered: dict[int, list[bytes]] = {}
        self._acting: dict[int, list[bool]] = {}
        self._batches: dict[int, Batch] = {}
        self._spots: dict[int, dict[int, Sequence[Spot]]] = {}
        self._films_left = most_filmed

    def began(self, batch: Batch, slots: np.ndarray) -> None:
        # In this order, the filmed game is the first to be stored of those that end together.
        for slot in sorted(slots.tolist()):
            self._recordings[slot], self._unrendered[slot] = RecordedGame(*self._constants), []
            self._batches[slot], self._spots[slot] = batch, {}
            self._observe(batch, slot)

    def decided(self, turn: Turn, decision: Decision) -> None:
        if not self._renders or (decision.values is None and decision.policies is None):
            return
        places = list(zip(turn.slots.tolist(), turn.seats.tolist(), strict=True))
        if decision.values is not None:
            for (slot, seat), value in zip(places, decision.values.tolist(), strict=True):
                recording = self._recordings[slot]
                recording.values.append([len(recording.actions), seat, round(value, 3)])
        if decision.policies is not None:
            self._keep_policies(places, decision.policies)

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        for slot, row in zip(slots.tolist(), actions.tolist(), strict=True):
            if batch.spec.plain_moves:
                seat = self._acting[slot].index(True)
                acted: list[list[float]] = [[seat, int(row[seat][0])]]
            else:
                acted = [[seat, *row[seat]] for seat, acting in enumerate(self._acting[slot]) if acting]
            if self._asks_labels:
                self._keep_labels(slot, acted)
            self._recordings[slot].actions.append(acted)
            self._observe(batch, slot)

    def so_far(self, slot: int) -> RecordedGame:
        """Return the live recording of a game in progress. Its texts and pictures may lag behind."""
        return self._recordings[slot]

    def take(self, slot: int) -> RecordedGame:
        """Remove and return the recording of a game that has ended."""
        self._render_pending(slot)
        return self._recordings.pop(slot)

    def _keep_policies(self, places: list[tuple[int, int]], policies: np.ndarray) -> None:
        kept = policies >= _LEAST_PROBABILITY
        columns, probabilities = kept.nonzero()[1].tolist(), policies[kept].astype(float).round(3).tolist()
        ends = kept.sum(axis=1).cumsum().tolist()
        for (slot, seat), start, end in zip(places, [0, *ends], ends, strict=False):
            if start == end:
                continue
            recording, step = self._recordings[slot], len(self._recordings[slot].actions)
            recording.policies.append([step, seat, columns[start:end], probabilities[start:end]])
            if (spots := self._batches[slot].spots(slot, seat)) != self._spots[slot].get(seat, ()):
                self._spots[slot][seat] = spots
                recording.spots.append([step, seat, spots])

    def _keep_labels(self, slot: int, acted: list[list[float]]) -> None:
        """Keep the labels of the moves that a replay shows. A position may have hundreds of others."""
        recording, spec = self._recordings[slot], self._batches[slot].spec
        step = len(recording.actions)
        for seat, move in ((int(row[0]), int(row[1])) for row in acted):
            policies = [entry[2] for entry in recording.policies[-len(acted) :] if entry[:2] == [step, seat]]
            names = spec.move_names(seat)
            if labels := self._labels[slot][seat](names[entry] for entry in chain([move], *policies)):
                recording.labels.append([step, seat, labels])

    def _observe(self, batch: Batch, slot: int) -> None:
        self._acting[slot] = batch.active[slot].tolist()
        if self._asks_labels:
            seats = list(compress(count(), self._acting[slot]))
            self._asks_labels = bool(self._labels) or all(batch.labels(slot, seat) for seat in seats)
            self._labels[slot] = {seat: batch.later_labels(slot, seat) for seat in seats}
        if self._render_batch:
            self._unrendered[slot].append(batch.states[slot : slot + 1].tobytes())
            if len(self._unrendered[slot]) == self._render_batch.size and not self._until_the_end:
                self._render_pending(slot)
        elif self._renders:
            self._render(batch, slot, self._recordings[slot])

    def _render_pending(self, slot: int) -> None:
        unrendered, self._unrendered[slot] = self._unrendered[slot], []
        for start in range(0, len(unrendered), _STATES_RENDERED_AT_ONCE):
            assert self._render_batch
            states = unrendered[start : start + _STATES_RENDERED_AT_ONCE]
            self._render_batch.states[: len(states)].view(np.uint8)[:] = np.frombuffer(
                b"".join(states), np.uint8
            )
            for row in range(len(states)):
                self._render(self._render_batch, row, self._recordings[slot])

    def _render(self, batch: Batch, slot: int, recording: RecordedGame) -> None:
        step = len(recording.texts)
        recording.texts.append(batch.text(slot))
        picture = batch.picture(slot) if recording.pictures or not step else None
        if picture and not step and picture.has_bitmaps:
            self._films_left -= 1
            picture = picture if self._films_left >= 0 else None
        if picture:
            recording.pictures.append(picture)
        if not self._describes or (picture and picture.marks_secrets):
            return
        for seat in np.flatnonzero(batch.active[slot]).tolist():
            known = batch.describe(slot, seat)
            self._describes = known is not None and len(words := in_words(known)) <= _LONGEST_DESCRIPTION
            if self._describes:
                recording.descriptions.append([step, seat, words])


def _heads(spec: Spec) -> list[list[list[Any]]]:
    return [
        [
            [name, head.size if head.kind == "continuous" else head.names, head.when]
            for name, head in spec.role_of(seat).heads.items()
        ]
        for seat in range(len(spec.seats))
        if not spec.plain_moves
    ]
