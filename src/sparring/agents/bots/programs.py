"""From a bot's description to something that can be launched."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeGuard

from sparring.agents.amqp.address import Address, is_address
from sparring.agents.amqp.images import COMBATANT, role_of_image
from sparring.agents.amqp.roles import THEIR_NAMES
from sparring.agents.bots.caches import compile_for_sandboxes
from sparring.agents.bots.description import Bot, BotLimits
from sparring.agents.bots.fingerprints import fingerprint, with_imports
from sparring.agents.bots.protocol import has_records
from sparring.agents.bots.sources import (
    HOST_MODULES,
    SCRIPTS,
    Source,
    absolute,
    archive_source,
    command_source,
    placeless_words,
    python_source,
    split,
)
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.games.loading import relative_to
from sparring.processes.containers import Container
from sparring.processes.launch import KEEPER, Caps, Launch
from sparring.processes.sandbox import SEARCH_PATH, Sandbox
from sparring.processes.scratch import Scratch
from sparring.store.runs import CARD_FILE

# One thread each, as games run in parallel; the same order of sets in every run; no litter beside the bot.
_DEFAULT_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_BRIDGE = Path(__file__).parents[1] / "amqp" / "bridge.py"
_HOSTS = Path("/etc/hosts")


@dataclass(frozen=True)
class Program:
    name: str
    fingerprint: str
    launch: Launch
    isolation: Sandbox | Container | None
    scratch: Scratch
    """Holds what was unpacked or copied for it."""
    plain: bool = False
    """Whether its arguments are all that it needs: no directory, variables or isolation of its own."""
    speaks_amqp: bool = False
    """Whether it is an rl_tournament bot, which is launched behind `amqp/bridge.py`."""
    role: str = ""
    """The one role that it plays, if it says so."""

    @cached_property
    def standalone_arguments(self) -> list[str]:
        """A command with which another program can start it."""
        if self.plain:
            return list(self.launch.arguments)
        plan = self.scratch.path / "plan.json"
        plan.write_text(self.launch.plan() + "\n")
        return [*KEEPER, str(plan)]


def prepare(bot: Bot, limits: BotLimits, hosted: bool = True, game: Game | None = None) -> Program:
    """Unless `hosted`, a Python file is run as a script and not asked for its `act`."""
    if is_address(bot.command):
        raise InputError(f"{Address.parse(bot.command).name} is a broker, and no program that can be run")
    for name, value in bot.environment.items():
        if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
            raise InputError(f"{bot.name or bot.command}: {name!r} cannot be set as an environment variable")
    caps = Caps(limits.memory_mb << 20, limits.processes, limits.disk_mb << 20)
    if bot.command.startswith("docker:"):
        program = _contained(bot, caps, hosted)
    else:
        program = _local(bot, caps if limits.isolate else None, hosted, game)
    if program.isolation and (problem := program.isolation.problem()):
        raise InputError(f"isolation is not available for {program.name}: {problem}")
    return program


def _contained(bot: Bot, caps: Caps, hosted: bool) -> Program:
    image, *arguments = split(bot.command.removeprefix("docker:"))
    role = role_of_image(image) if hosted else None
    command = arguments
    if role:
        own = arguments or ["python3", COMBATANT, THEIR_NAMES[role]]
        command = ["python3", "-c", _BRIDGE.read_text(), "alone", *own]
    container = Container.of(image, command, caps)
    return Program(
        bot.name or image.rpartition("/")[2],
        fingerprint([container.image, arguments, dict(bot.environment)], []),
        container.launch({**_DEFAULT_ENVIRONMENT, **bot.environment}),
        container,
        Scratch(),
        speaks_amqp=bool(role),
        role=role or "",
    )


def _local(bot: Bot, caps: Caps | None, hosted: bool, game: Game | None) -> Program:
    scratch, directory = Scratch(), absolute(bot.directory or ".", Path.cwd())
    if not directory.is_dir():
        raise InputError(f"{bot.name or bot.command}: {directory} is not a directory")
    declared = [directory] if bot.directory else []
    path = absolute(bot.command, directory)
    # `python bot.py` is a command, but `my bot.py` may be a file.
    is_file = not bot.command.startswith("cmd:") and (" " not in bot.command or os.path.isfile(path))  # noqa: PTH113
    variables = {**_DEFAULT_ENVIRONMENT, **bot.environment}
    # Unbuffered, a bot that never flushes would work here and hang on another machine.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    search = {"PATH": SEARCH_PATH, **variables} if caps else {**inherited, **variables}
    loaded: Sequence[str] = ()
    on_path: list[Path] = []
    shown: list[Path] = []
    if is_file and path.suffix.lower() == ".zip":
        named = ["--game", relative_to(game.reference, Path.cwd())] if _has_own_rules(game) else []
        source, declared, words = archive_source(path, scratch, hosted, named), [], ["zip"]
        if game and named and named[-1] in source.arguments:  # A saved agent, which may search.
            shown = [file.absolute() for file in game.sources]
    elif is_file and path.suffix.lower() == ".py":
        source, words = python_source(path, directory if bot.directory else path.parent, hosted), ["py"]
        loaded = HOST_MODULES if hosted else ()
    else:
        source = command_source(bot.command.removeprefix("cmd:"), directory)
        words, on_path = placeless_words(source, bool(declared)), _program_on_path(source, search)
    files = [*declared, *(file for file in source.files if not any(map(file.is_relative_to, declared)))]
    hashed = [*on_path, *(files if caps else with_imports(files, loaded))]
    identity, arguments = fingerprint([words, dict(bot.environment)], hashed), _located(source, search)
    if source.speaks_amqp and hosted:
        arguments = [sys.executable, "-I", "-S", str(_BRIDGE), "alone" if caps else "shared", *arguments]
        shown = [_HOSTS] if _HOSTS.is_file() else []  # Many such bots connect to `localhost` by name.
    name, traits = bot.name or source.name, (source.speaks_amqp, source.role)
    if caps:
        if (source.directory / CARD_FILE).is_file():
            compile_for_sandboxes()
        sandbox = Sandbox.of([*files, *shown], source.directory, caps, scratch, bot.toolchain)
        return Program(name, identity, sandbox.launch(arguments, variables), sandbox, scratch, False, *traits)
    launch = Launch(arguments, source.directory, search)
    plain = not bot.environment and source.directory == Path.cwd()
    return Program(name, identity, launch, None, scratch, plain, *traits)


def _has_own_rules(game: Game | None) -> TypeGuard[Game]:
    """Whether it is a user's game in which a bot can be given the position to search from."""
    return game is not None and bool(game.sources) and has_records(game)


def _program_on_path(source: Source, variables: Mapping[str, str]) -> list[Path]:
    """None where a script is named: an update of its interpreter is no new version of the bot."""
    if "/" in source.arguments[0] or any(file.suffix in SCRIPTS for file in source.files):
        return []
    return [Path(_located(source, variables)[0])]


def _located(source: Source, variables: Mapping[str, str]) -> list[str]:
    """The arguments, with the program's full path first."""
    word, *rest = source.arguments
    beside = absolute(word, source.directory)
    found = shutil.which(str(beside) if "/" in word else word, path=variables.get("PATH"))
    if found:
        return [str(Path(found).absolute()), *rest]
    if os.path.isfile(beside):  # noqa: PTH113 (a long word is no error here)
        advice = "it is not executable (chmod +x)" if "/" in word else f"write it as ./{word}"
        raise InputError(f"cannot run '{word}': {advice}")
    raise InputError(f"cannot run '{word}': no such program")
