"""Play entrants under a contest's conditions, as an ordinary tournament with its bots isolated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import Bot
from sparring.arena.roster import Entrant
from sparring.arena.tournament import TournamentResult
from sparring.contest.games import game_for
from sparring.contest.settings import Conditions, Hosting
from sparring.contest.squads import Squad
from sparring.runners.events import tournament
from sparring.store.files import has_store

WITHOUT_BASELINES = ("swiss", "knockout")
"""Formats in which a baseline would take a team's place, or its rival's."""


@dataclass(frozen=True)
class Ground:
    """home: where the contest's relative paths start. watch: gets the games so far, and may raise to stop."""

    home: Path
    conditions: Conditions
    hosting: Hosting
    seed: int
    watch: Callable[[int], None] = lambda games: None

    def play_all(self, entrants: Sequence[Entrant], directory: Path, **options: Any) -> TournamentResult:
        """Everyone meets all who are not of their team."""
        format_ = "roles" if self.conditions.roles else "round-robin"
        return self._play(entrants, directory, format_, self.conditions.games, **options)

    def play_challenger(self, entrants: Sequence[Entrant], directory: Path) -> TournamentResult:
        """The first meets the others. Where there are roles, it must be the only one in its own."""
        format_ = "roles" if self.conditions.roles else "gauntlet"
        return self._play(entrants, directory, format_, self.conditions.games)

    def play_format(self, entrants: Sequence[Entrant], directory: Path, **options: Any) -> TournamentResult:
        conditions = self.conditions
        if conditions.format == "round-robin":
            return self.play_all(entrants, directory, **options)
        if conditions.roles:
            # A squad is an object in this process, so it cannot be sent to a cluster.
            entrants, options = self._squads(entrants), options | {"cluster": None}
        games = conditions.games * (len(entrants) if conditions.format == "adaptive" else 1)
        return self._play(entrants, directory, conditions.format, games, **options)

    def _play(
        self, entrants: Sequence[Entrant], directory: Path, format_: str, games: int, **options: Any
    ) -> TournamentResult:
        conditions, hosting = self.conditions, self.hosting
        settings = {
            "move_time": conditions.clocks.move_seconds,
            "start_time": conditions.clocks.start_seconds,
            **conditions.limits.model_dump(include={"memory_mb", "processes", "disk_mb", "output_mb"}),
            "parallel": hosting.parallel,
            "database": hosting.database or None,
            "cluster": hosting.cluster or None,
        }
        return tournament(
            game_for(conditions, self.home),
            list(entrants),
            directory,
            format_,
            games,
            progress=lambda played, _: self.watch(played),
            isolate=True,
            seed=self.seed,
            resume=has_store(directory),
            **settings | options,
        )

    def _squads(self, entrants: Sequence[Entrant]) -> list[Entrant]:
        """One for each team, in the order given. Baselines play every role as they are."""
        game, limits = game_for(self.conditions, self.home), self.conditions.bot_limits(isolate=True)
        squads = []
        for team in dict.fromkeys(entrant.team for entrant in entrants if entrant.team):
            bots = {e.role: e.source for e in entrants if e.team == team and isinstance(e.source, Bot)}
            members = {role: load_bot(bot, game, limits) for role, bot in bots.items()}
            squads.append(Entrant(Squad(team, game, members), team))
        return squads + [entrant for entrant in entrants if not entrant.team]
