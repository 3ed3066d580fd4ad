"""The games that are open on one server, and the limits on them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fastapi import HTTPException

from sparring.agents.interface import Agent
from sparring.errors import InputError
from sparring.web.play import ladder, records
from sparring.web.play.advice import sims_of
from sparring.web.play.challenge import Challenge
from sparring.web.play.duel import Duel
from sparring.web.play.opponents import Opponent, load_opponent, most_sims
from sparring.web.play.real_time import rehearse
from sparring.web.play.rooms import Room
from sparring.web.play.sitting import Sitting

MOST_OPEN = 16
MOST_STARTING = 4
MOST_THINKING = 2
IDLE_SECONDS = 30 * 60
CROWDED_IDLE_SECONDS = 2 * 60
"""When all places are taken, a game off the ladder that has been idle this long gives way."""


class OpenGames:
    def __init__(self) -> None:
        self.thinking = threading.BoundedSemaphore(MOST_THINKING)
        self._sittings: dict[str, Sitting] = {}
        self._starting, self._lock = threading.BoundedSemaphore(MOST_STARTING), threading.Lock()

    def find(self, id_: str) -> Sitting:
        if sitting := self._sittings.get(id_):
            return sitting
        raise HTTPException(404, "there is no such open game. It may have been left too long; start another")

    def start(self, room: Room, asked: Challenge) -> Sitting:
        """A person has one game at a time on a room's ladder, and is given it back until it is over."""
        with self._turn_to_start():
            for sitting in list(self._sittings.values()):
                if time.monotonic() - sitting.touched > IDLE_SECONDS:
                    self._close(sitting)
            if asked.ladder and (unfinished := self._ladder_game(room, asked.person)):
                return unfinished
            self._make_room()
            sitting = _on_the_ladder(room, asked) if asked.ladder else _for_fun(room, asked)
            self._sittings[sitting.id] = sitting
            return sitting

    @contextmanager
    def _turn_to_start(self) -> Iterator[None]:
        """Loading a game may take long, and those who wait for it hold the server's threads."""
        if not self._starting.acquire(blocking=False):
            raise _crowded("other games are being set up")
        try:
            with self._lock:
                yield
        finally:
            self._starting.release()

    def _ladder_game(self, room: Room, person: str) -> Sitting | None:
        for own in self._sittings.values():
            if own.standing and own.room.id == room.id and own.person.casefold() == person.casefold():
                if not own.over:
                    return own
                own.settle()
        return None

    def _make_room(self) -> None:
        crowded_out = time.monotonic() - CROWDED_IDLE_SECONDS
        spare = [
            own
            for own in self._sittings.values()
            if own.over or (own.touched < crowded_out and not own.standing)
        ]
        if len(self._sittings) >= MOST_OPEN:
            if not spare:
                raise _crowded(f"{MOST_OPEN} games are open, which is the limit")
            self._close(min(spare, key=lambda own: (not own.over, own.touched)))

    def _close(self, sitting: Sitting) -> None:
        with suppress(HTTPException):  # It is over already.
            sitting.give_up("left the game")
        sitting.settle()
        del self._sittings[sitting.id]


def standing_of(room: Room, person: str) -> ladder.Standing:
    if not (field := room.field):
        raise HTTPException(404, "no agent here has a rating yet, so there is no ladder")
    stored = records.standings(room.records).get(person.casefold())
    return ladder.with_opponent(stored, field) if stored else ladder.first_standing(person, field)


def _crowded(why: str) -> HTTPException:
    return HTTPException(429, f"{why}. Try again soon", {"retry-after": "30"})


def _on_the_ladder(room: Room, asked: Challenge) -> Sitting:
    if chosen := asked.model_dump(exclude_none=True).keys() - {"person", "ladder"}:
        raise InputError(f"{min(chosen)}: on the ladder, that is the server's choice")
    standing = standing_of(room, asked.person)
    if standing.opponent is None:
        raise HTTPException(409, f"{standing.person} has beaten every agent on this ladder")
    opponent, team = room.opponents[standing.opponent], len(standing.scores) % len(set(room.teams))
    agent = _load(room, opponent, dict(opponent.rated_as))
    duel = Duel(agent, opponent.name, standing.person, room.teams.index(team))
    return Sitting(room, asked, opponent, duel, standing)


def _for_fun(room: Room, asked: Challenge) -> Sitting:
    name, seat = asked.opponent or next(iter(room.opponents)), asked.seat or 0
    if (opponent := room.opponents.get(name)) is None:
        raise HTTPException(404, f"there is no agent '{name[:100]}' here")
    if seat >= len(room.teams):
        raise InputError(f"seat: {room.title} has seats 0 to {len(room.teams) - 1}")
    options = dict(opponent.rated_as) if opponent.run is not room.source else {}
    if asked.sims is not None:
        check_sims(asked.sims, most_sims(room.game()))
        options = {"sims": asked.sims}
    duel = Duel(_load(room, opponent, options), name, asked.person, seat)
    return Sitting(room, asked, opponent, duel)


def check_sims(sims: int, most: int) -> None:
    if sims > most:
        raise InputError(f"sims: the limit for this game is {most:,}")


def _load(room: Room, opponent: Opponent, options: dict[str, Any]) -> Agent:
    game = room.game()
    agent, most = load_opponent(opponent, game, options), most_sims(game)
    if game.controls:
        rehearse(agent)
    return agent.with_sims(most) if (sims_of(agent) or 0) > most else agent
