"""A directory from which Docker or Podman builds an agent's image, with this copy of sparring in it."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib import metadata
from pathlib import Path

import sparring
from sparring.agents.amqp.images import COMBATANT
from sparring.agents.amqp.roles import is_hunt
from sparring.agents.bots.description import COMMAND_PREFIXES, BotLimits
from sparring.agents.bots.protocol import Messages, has_records
from sparring.agents.bots.sources import ENTRY_FILES
from sparring.agents.export.choice import open_for_export
from sparring.agents.export.submission import bot_files
from sparring.agents.loading import NAMED, find_saved, is_onnx, is_saved, load_agent, split_agent
from sparring.agents.serving import needs_state
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.games.data_files import game_files
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game, with_options
from sparring.games.kept_files import INDEX_FILE, index_text, option_place
from sparring.store.files import draft_directory

_PACKAGES = [
    *("chardet", "filelock", "numba", "numpy", "packaging", "platformdirs"),
    *("psutil", "pydantic", "rich", "scipy", "typer"),
]
_NETWORK_PACKAGES = ["safetensors", "torch"]
_DOCKERFILE = """\
FROM python:{python}-slim
WORKDIR /bot
COPY requirements.txt .
RUN pip install --no-cache-dir --extra-index-url https://download.pytorch.org/whl/cpu -r requirements.txt
COPY . .
ENV PYTHONPATH=/bot SPARRING_CACHE=/bot/.cache
# This tests the bot, and compiles the code that would otherwise be compiled at every start.
RUN {warm_up}
RUN chmod -R a+rX .
USER 65534:65534
CMD {command}
"""
_COMBATANT = '''\
"""What rl_tournament runs: `combatant.py pelican|panther`, with the broker on RABBITMQ_HOST."""

import os
import sys

os.chdir(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
os.execv(sys.executable, [sys.executable, *{arguments}, "--role", sys.argv[1]])
'''


def write_container(agent: str, game: Game | None, out: Path) -> Game:
    """Write the build directory, and return the game that the image plays."""
    with draft_directory(out) as draft:
        inside, game, packages = _place_agent(agent, game, draft)
        arguments = ["-m", "sparring", "bot", inside, *_place_game(game, draft)]
        command = ["python", *arguments, "--stdio"]
        speaks_lines = not needs_state(inside) or has_records(game)
        if not (speaks_lines or is_hunt(game)):
            raise InputError(f"'{agent}' needs the whole state, which a bot is not given in {game.label}")
        (draft / "hello.json").write_bytes(Messages(game).hello(1, BotLimits().start_seconds, None))
        if is_hunt(game):
            (draft / COMBATANT).parent.mkdir()
            (draft / COMBATANT).write_text(_COMBATANT.format(arguments=json.dumps(arguments)))
            packages.append("pika")
        shutil.copytree(
            Path(sparring.__file__).parent,
            draft / "sparring",
            ignore=shutil.ignore_patterns("__pycache__", "static", "templates"),
        )
        (draft / "requirements.txt").write_text("".join(f"{_pinned(name)}\n" for name in sorted(packages)))
        text = _DOCKERFILE.format(
            python=f"{sys.version_info.major}.{sys.version_info.minor}",
            warm_up=f"{shlex.join(command)} < hello.json | awk '1; /\"ready\"/ {{ok=1}} END {{exit !ok}}'"
            if speaks_lines
            else "true",
            command=json.dumps(command),
        )
        (draft / "Dockerfile").write_text(text)
    return game


def _place_agent(agent: str, game: Game | None, draft: Path) -> tuple[str, Game, list[str]]:
    """Copy the agent into `draft`. Return its AGENT argument in the image, its game, and its packages."""
    place, options = split_agent(agent)
    if is_saved(place):
        from sparring.agents.saved import run_network_file, save_agent  # Torch is slow to import.

        saved, run = open_for_export(agent, game), find_saved(place)[1]
        save_agent(draft / "agent", saved.card, saved.networks)
        file = options.get("network") or (run and run_network_file(run, saved.card.network))
        if file:
            _write(bot_files(Path(file)), draft / "network")
        inside = with_options("./agent", {"network": f"network/{ENTRY_FILES[0]}"} if file else {})
        return inside, saved.game, [*_PACKAGES, *_NETWORK_PACKAGES]
    if place.lower() in NAMED:
        return agent, load_agent(agent, game).game, list(_PACKAGES)
    if is_onnx(place):
        from sparring.agents.onnx.outline import read_outline

        game, file = load_agent(agent, game).game, user_path(place)
        weights = {
            name: (file.parent / name).read_bytes() for name in read_outline(file.read_bytes()).data_files
        }
        _write({**weights, "agent.onnx": file.read_bytes()}, draft / "agent")
        return (
            with_options("agent/agent.onnx", options),
            game,
            [*_PACKAGES, *_NETWORK_PACKAGES, "onnx", "onnxruntime"],
        )
    if place.lower().endswith(".py") and not place.startswith(COMMAND_PREFIXES):
        game = load_agent(agent, game).game
        _write(bot_files(user_path(place)), draft / "agent")
        return f"agent/{ENTRY_FILES[0]}", game, list(_PACKAGES)
    raise InputError(
        "a container is made of a run, a saved agent, an ONNX file, a Python bot or a built-in agent"
    )


def _place_game(game: Game, draft: Path) -> list[str]:
    """Copy the game's files into `draft`, and return the arguments that name the game in the image.

    With no such arguments, the bot relies on the host's description of the game.
    """
    if not isinstance(game, FunctionGame) or not (game.sources or is_hunt(game)):
        return []
    if not game.sources:
        return ["--game", game.label]
    files = game_files(game)
    _write({place: file.source.read_bytes() for place, file in files.items()}, draft / "game")
    origins = {place: file.origin for place, file in files.items() if file.origin}
    if any(origin.names for origin in origins.values()):
        _write({INDEX_FILE: index_text(origins).encode()}, draft / "game")
    places = {key: f"game/{option_place(key, value)}" for key, value in game.options.items()}
    copied = {key: place for key, place in places.items() if os.path.exists(draft / place)}  # noqa: PTH110
    return ["--game", with_options(f"game/{game.sources[0].name}", {**game.options, **copied})]


def _write(files: dict[str, bytes], directory: Path) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _pinned(package: str) -> str:
    """Pin a package to the version that is installed here, without a build suffix such as `+cu128`."""
    try:
        return f"{package}=={re.sub(r'[+].*', '', metadata.version(package))}"
    except metadata.PackageNotFoundError:
        return package
