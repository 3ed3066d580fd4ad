"""The object that plays an event's games inside a cluster worker."""

import json
import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sparring.agents.loading import load_agent
from sparring.agents.mixture import MixtureAgent
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.batches import MatchBatch, play_batch
from sparring.arena.execution.loading import EventSpec, set_up
from sparring.arena.fixtures import Fixture
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.runners.cluster.connection.tokens import VARIABLE
from sparring.runners.cluster.matches.entrants import PortableEntrant
from sparring.store.records import Result
from sparring.store.replays import Replay, pack_replay

SECONDS_PER_BATCH = 2.0
# A machine that shuts down may kill a bot just before its worker. The worker waits this long before it
# reports such a game, so that the shutdown does not count as the bot's crash.
SECONDS_TO_OUTLIVE_A_BOT = 2.0
_ENDED_FROM_OUTSIDE = re.compile(r"killed by signal (1|2|9|15) |status (129|130|137|143)\b")


class MatchWorker:
    """Loads an event's players, and plays the fixtures that the driver sends.

    spec: the event, without its entrants.
    portable: the entrants.
    directory: the driver's working directory.
    verbatim: JSON of the players' names and fingerprints, and the game's options. It is sent as bytes so that
        the paths in it are not replaced by this node's.
    """

    def __init__(
        self, spec: EventSpec, portable: Sequence[PortableEntrant], directory: Path, verbatim: bytes
    ) -> None:
        os.chdir(directory)
        os.environ.pop(VARIABLE, None)  # Ray has read the token, and a referee need not inherit it.
        players, self._options = json.loads(verbatim)
        entrants = [
            _entrant(name, entrant, spec.game) for (name, _), entrant in zip(players, portable, strict=True)
        ]
        event = set_up(replace(spec, entrants=entrants, is_one_of_many=True))
        for (name, fingerprint), entrant, player in zip(players, portable, event.players, strict=True):
            if entrant.exact and event.code_of(player) != fingerprint:
                raise InputError(f"its '{name}' is not the same program as the one that was entered")
        self._runner, self._refereed = event.runner, spec.plan.referee
        self._keeps_replays = spec.keeps_replays

    def ping(self) -> None:
        """Do nothing. An answer shows that the worker was alive when it was given its games."""

    def play(self, fixtures: Sequence[Fixture]) -> MatchBatch:
        """Play the fixtures that can start within `SECONDS_PER_BATCH`.

        The driver sends the rest out again.
        """
        batch = MatchBatch()
        batch.extend(play_batch(self._runner, fixtures, SECONDS_PER_BATCH, self._pack, batch.extend))
        if any(self._may_be_shutdown(result) for result, _ in batch.games):
            time.sleep(SECONDS_TO_OUTLIVE_A_BOT)
        return batch

    def _pack(self, replay: Replay) -> bytes:
        return pack_replay(replace(replay, options=self._options)) if self._keeps_replays else b""

    def _may_be_shutdown(self, result: Result) -> bool:
        # A referee does not say how a bot ended.
        return result.forfeiter is not None and bool(
            self._refereed or _ENDED_FROM_OUTSIDE.search(result.reason)
        )


def _entrant(name: str, entrant: PortableEntrant, game: Game | str) -> Entrant:
    if not entrant.weights:
        return Entrant(entrant.sources[0], name, deterministic=entrant.deterministic, terms=entrant.terms)
    parts = [load_agent(str(source), game) for source in entrant.sources]
    return Entrant(
        MixtureAgent(name, parts, entrant.weights),
        name,
        deterministic=entrant.deterministic,
        terms=entrant.terms,
    )
