"""A game session serialises the requests for one open game, and stores the game when it ends."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fastapi import HTTPException

from sparring.errors import GameError, SparringError
from sparring.web.play import ladder, records, unfinished
from sparring.web.play.advice import adviser_for
from sparring.web.play.analysis import review_url, suits_analysis
from sparring.web.play.challenge import Challenge
from sparring.web.play.human_game import HumanGame
from sparring.web.play.opponents import Opponent
from sparring.web.play.rooms import Room
from sparring.web.play.scenes import abandoned, scene_of

_PATIENCE_SECONDS = 2


class GameSession:
    """An open game. `standing` is the person's before a rated game. `scene` may be read without the lock."""

    def __init__(
        self,
        room: Room,
        asked: Challenge,
        opponent: Opponent,
        human_game: HumanGame,
        standing: ladder.LadderStanding | None = None,
        id_: str | None = None,
    ) -> None:
        self.id = id_ or secrets.token_urlsafe(12)
        self.room, self.asked, self.opponent, self.human_game, self.standing = (
            room,
            asked,
            opponent,
            human_game,
            standing,
        )
        self.person, self.speed = asked.person, asked.speed or 1
        self.adviser = None if standing else adviser_for(human_game.agent)
        self.controls = human_game.game.controls
        self.scene = scene_of(self.id, human_game, shows_values=not standing)
        self.touched, self.connected = time.monotonic(), False
        self._lock, self._settled, self._aside = threading.Lock(), False, False
        self._kept_at = self.scene["step"] if id_ else None

    @property
    def over(self) -> bool:
        return self.scene["turn"] == "over"

    @property
    def kept(self) -> bool:
        """Whether the game has been saved to a file, as a rated game is wherever that is possible."""
        return self._kept_at is not None

    @contextmanager
    def locked(self, step: int | None = None) -> Iterator[HumanGame]:
        """Lock the game and yield it.

        The request is refused if `step` is given and is not the current step.
        """
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            raise HTTPException(409, "this game is busy with an earlier request")
        try:
            if self.over:
                raise HTTPException(409, "this game is over")
            if self._aside:
                raise HTTPException(409, "this game has just made way for another. Try again")
            if step not in (None, self.scene["step"]):
                raise HTTPException(409, f"this game is at step {self.scene['step']}, not {step}")
            yield self.human_game
            self.scene = scene_of(self.id, self.human_game, shows_values=not self.standing)
        except GameError as error:
            ending = abandoned("the game failed", str(error))
            self.scene = self.scene | {"turn": "over", "legal": {}, "spots": [], "ending": ending}
            raise
        finally:
            self.touched = time.monotonic()
            self._lock.release()

    def settle(self) -> None:
        """Store and rate a finished game, exactly once, or save an unfinished rated game.

        This takes a while, so send the last scene first.
        """
        with self._lock:
            ending, standing = self.scene["ending"], self.standing
            if not ending:
                self._keep()
            if self._settled or not ending:
                return
            self._settled = True
            if (score := ending["score"]) is None:
                if ending["problem"]:
                    self._forget()
                return
            human_game, result = self.human_game, self.human_game.result()
            try:
                if standing and self.opponent.elo is not None:
                    if result.scored and (stake := self.room.usual_stake):
                        score = ladder.score_of_lead(result.lead_of(human_game.player), stake)
                    standing = ladder.after_game(standing, self.opponent.elo, score)
                replay = human_game.replay()
                ending["review"] = review_url(self.room, replay) if suits_analysis(human_game.game) else None
                number = records.keep_game(self.room.records, human_game.game, result, replay, standing)
                ending["replay"] = f"{self.room.records_url}/games/{number}"
                self._forget()
            except (SparringError, HTTPException) as error:
                why = str(getattr(error, "detail", error)).replace(f"{self.room.catalogue.root.parent}/", "")
                ending["problem"] = f"The game was not stored: {why}"

    def give_up(self, reason: str) -> None:
        with self.locked() as human_game:
            human_game.give_up(reason)
        self.settle()

    def set_aside(self) -> bool:
        """Stop accepting moves if the game can be restored from its file, and return whether it can."""
        if self._lock.acquire(blocking=False):
            self._aside = self._kept_at == self.scene["step"] and not (self.over or self.connected)
            self._lock.release()
        return self._aside

    def _keep(self) -> None:
        human_game, source, step = self.human_game, self.room.source, self.scene["step"]
        if not (self.standing and source) or self._kept_at == step:
            return
        game = unfinished.Unfinished(
            id=self.id,
            person=self.person,
            games=self.standing.games,
            opponent=self.opponent.name,
            seat=human_game.seat,
            seed=human_game.seed,
            opening=human_game.opening,
            **{
                name: getattr(human_game.recording, name)
                for name in ("actions", "values", "policies", "spots")
            },
        )
        # If saving fails, the game continues in memory and its ending reports the problem.
        with suppress(SparringError, HTTPException):
            unfinished.keep(source, game)
            self._kept_at = step

    def _forget(self) -> None:
        if self.standing and self.room.source:
            with suppress(OSError, HTTPException):
                unfinished.forget(self.room.source, self.person, self.id)
