"""What a run's directory holds beside its database."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.formats.settings import Settings, read_toml
from sparring.formats.versioned import read_versioned
from sparring.games.adapters.arguments import parse
from sparring.games.identity import GameIdentity
from sparring.games.interface import with_options
from sparring.games.outside.arguments import names_outside_game

RUN_FORMAT = 1
RUN_FILE = "run.json"
SETTINGS_FILE = "settings.toml"
GIVEN_FILE = "given.json"
GAME_DIRECTORY = "game"
NETWORK_DIRECTORY = "network"
RULE_DIRECTORY = "rule"
# What a run needs, beside its checkpoint, to carry on elsewhere. The file that makes it a run is last.
DESCRIPTION = (SETTINGS_FILE, GIVEN_FILE, GAME_DIRECTORY, NETWORK_DIRECTORY, RULE_DIRECTORY, RUN_FILE)
AGENT_DIRECTORY = "agents"
CARD_FILE, WEIGHTS_FILE = "agent.json", "weights.safetensors"
CHECKPOINT_DIRECTORY = "checkpoints"
EVALUATION_PREFIX = "eval/"
LOST_PREFIX = "lost/"
"""Before the names of the evaluations of agents that a run did not carry on from."""
MEAN_RETURN = "mean_return"
NASH = "nash"
LEARNERS_FACT = "learners"
WORKERS_FACT = "workers"


class RunInfo(Settings):
    format: int = RUN_FORMAT
    sparring: str
    seed: int
    game: GameIdentity
    spaces: dict[str, Any]
    hardware: dict[str, Any]

    def own_game(self, run: Path) -> str:
        """The run's GAME argument, which names its copies. One with code is refused unless it is trusted."""
        # These two read runs, and so import this module.
        from sparring.store.copies import with_kept_files
        from sparring.store.trust import require_trust

        if not self.game.reference:
            require_trust(run, GAME_DIRECTORY, "name the game yourself, with --game")
        return with_kept_files(self._stored_game(run), run, exact=True)

    def _stored_game(self, run: Path) -> str:
        game, copies = self.game, run / GAME_DIRECTORY
        if game.reference:
            return game.reference
        if names_outside_game(game.name):  # Only the settings hold its command.
            return str(read_toml(run / SETTINGS_FILE).get("game"))
        argument = parse(game.label)
        if argument is None:
            return with_options(str(copies / f"{Path(game.name).name}.py"), game.options)
        if argument.file:
            return str(replace(argument, target=str(copies / argument.file.name)))
        # A package is not copied, and only the settings say from which directory it was imported.
        settings = run / SETTINGS_FILE
        stored = parse(str(read_toml(settings).get("game"))) if settings.is_file() else None
        return str(stored if stored and stored.name == game.name else argument)


def is_run(directory: Path) -> bool:
    return (directory / RUN_FILE).is_file()


def read_run(directory: Path) -> RunInfo:
    return read_versioned(directory / RUN_FILE, RunInfo, RUN_FORMAT)
