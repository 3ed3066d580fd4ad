"""A duel that is open on the server: who may touch it when, and what becomes of it at the end."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from sparring.errors import GameError, SparringError
from sparring.web.play import ladder, records
from sparring.web.play.advice import adviser_for
from sparring.web.play.challenge import Challenge
from sparring.web.play.duel import Duel
from sparring.web.play.opponents import Opponent
from sparring.web.play.rooms import Room
from sparring.web.play.scenes import Ending, scene_of

_PATIENCE_SECONDS = 2
_SCORES = {"win": 1.0, "draw": 0.5, "loss": 0.0}


class Sitting:
    """`standing` is the person's, before a game on the ladder. `scene` may be read at any time."""

    def __init__(
        self,
        room: Room,
        asked: Challenge,
        opponent: Opponent,
        duel: Duel,
        standing: ladder.Standing | None = None,
    ) -> None:
        self.id = secrets.token_urlsafe(12)
        self.room, self.asked, self.opponent, self.duel, self.standing = room, asked, opponent, duel, standing
        self.person, self.speed = asked.person, asked.speed or 1
        self.adviser = None if standing else adviser_for(duel.agent)
        self.controls = duel.game.controls
        self.scene = scene_of(self.id, duel, shows_values=not standing)
        self.touched, self.connected = time.monotonic(), False
        self._lock, self._settled = threading.Lock(), False

    @property
    def over(self) -> bool:
        return self.scene["turn"] == "over"

    @contextmanager
    def holding(self, step: int | None = None) -> Iterator[Duel]:
        """The duel, to look at or to change. `step` is where the visitor takes it to be."""
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            raise HTTPException(409, "this game is busy with an earlier request")
        try:
            if self.over:
                raise HTTPException(409, "this game is over")
            if step not in (None, self.scene["step"]):
                raise HTTPException(409, f"this game is at step {self.scene['step']}, not {step}")
            yield self.duel
            self.scene = scene_of(self.id, self.duel, shows_values=not self.standing)
        except GameError as error:
            ending = Ending(result="abandoned", reason="the game failed", replay=None, problem=str(error))
            self.scene = self.scene | {"turn": "over", "legal": {}, "spots": [], "ending": ending}
            raise
        finally:
            self.touched = time.monotonic()
            self._lock.release()

    def settle(self) -> None:
        """Store a finished game and rate it, once. That takes a while, so show the last scene first."""
        with self._lock:
            ending, standing = self.scene["ending"], self.standing
            if self._settled or not ending or ending["result"] == "abandoned":
                return
            self._settled = True
            if standing and self.opponent.elo is not None:
                standing = ladder.after_game(standing, self.opponent.elo, _SCORES[ending["result"]])
            try:
                number = records.keep_game(
                    self.room.records, self.duel.result(), self.duel.replay(), standing
                )
                ending["replay"] = f"{self.room.records_url}/games/{number}"
            except (SparringError, HTTPException) as error:
                why = str(getattr(error, "detail", error)).replace(f"{self.room.catalogue.root.parent}/", "")
                ending["problem"] = f"The game was not stored: {why}"

    def give_up(self, reason: str) -> None:
        with self.holding() as duel:
            duel.give_up(reason)
        self.settle()
