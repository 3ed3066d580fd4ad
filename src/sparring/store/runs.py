"""What a run's directory holds beside its database."""

from pathlib import Path
from typing import Any

from sparring.formats.settings import Settings
from sparring.formats.versioned import read_versioned
from sparring.games.identity import GameIdentity
from sparring.games.interface import with_options

RUN_FORMAT = 1
RUN_FILE = "run.json"
SETTINGS_FILE = "settings.toml"
GAME_DIRECTORY = "game"
AGENT_DIRECTORY = "agents"
CARD_FILE = "agent.json"
CHECKPOINT_DIRECTORY = "checkpoints"


class RunInfo(Settings):
    format: int = RUN_FORMAT
    sparring: str
    seed: int
    game: GameIdentity
    spaces: dict[str, Any]
    hardware: dict[str, Any]

    def own_game(self, run: Path) -> str:
        """The GAME argument for the run's own copy of a user's game."""
        return with_options(str(run / GAME_DIRECTORY / f"{Path(self.game.name).name}.py"), self.game.options)


def is_run(directory: Path) -> bool:
    return (directory / RUN_FILE).is_file()


def read_run(directory: Path) -> RunInfo:
    return read_versioned(directory / RUN_FILE, RunInfo, RUN_FORMAT)
