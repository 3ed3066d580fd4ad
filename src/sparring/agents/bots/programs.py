"""Convert a bot's description to a program that can be launched."""

import os
import re
import shlex
import shutil
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeGuard

from sparring.agents.amqp.address import BrokerAddress, is_address
from sparring.agents.amqp.images import COMBATANT, role_of_image
from sparring.agents.amqp.roles import THEIR_NAMES
from sparring.agents.bots.caches import compile_for_sandboxes
from sparring.agents.bots.description import UCI, Bot, BotLimits
from sparring.agents.bots.fingerprints import Contents, Hasher, stores_in
from sparring.agents.bots.identity import identify, is_sandboxed, own_files
from sparring.agents.bots.protocol import has_records
from sparring.agents.bots.sources import (
    archive_source,
    directory_of,
    located,
    named_file,
    split,
    unpacked_source,
)
from sparring.agents.terms import split_terms
from sparring.errors import InputError, SparringWarning
from sparring.games.data_files import game_files
from sparring.games.interface import Game
from sparring.games.loading import relative_to
from sparring.processes.containers import Container
from sparring.processes.launch import SUPERVISOR, Caps, Launch, NoIsolation
from sparring.processes.machine import require_posix
from sparring.processes.runtime import is_within, runtime
from sparring.processes.sandbox import SEARCH_PATH, Sandbox
from sparring.processes.scratch import Scratch
from sparring.store.runs import CARD_FILE, is_run

# A bot outside the sandbox inherits only these variables. They locate programs and libraries, and hold no
# secrets.
SAFE_VARIABLES = (
    *("PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "XDG_DATA_HOME"),
    *("PYTHONPATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "SPARRING_CACHE", "SPARRING_DEVICE"),
)
TRUST_ADVICE = "Bots in folders and archives run in the sandbox. If you trust them, add --no-isolate"
# Each bot gets one thread, because games run in parallel. Sets have the same order in every run, and no
# bytecode is written beside the bot.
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
    """The directory that holds what was unpacked or copied for the bot."""
    contents: Contents | None = None
    """The inputs of the fingerprint. None for an archive or an image, which playing cannot change."""
    plain: bool = False
    """Whether the bot needs no directory, variables or isolation of its own."""
    speaks_amqp: bool = False
    """Whether the bot is an rl_tournament bot, which is launched behind `amqp/bridge.py`."""
    role: str = ""
    """The only role that the bot plays, if it declares one."""
    is_function: bool = False
    """Whether the bot is a Python file whose `act` we call."""

    @cached_property
    def standalone_arguments(self) -> list[str]:
        """A command with which another program can start the bot, without passing on its own variables."""
        launch = self.launch
        # `env` would take such a name for one more variable.
        if self.plain and "=" not in launch.arguments[0]:
            # A script starts sooner than a supervisor, and keeps the command as short as the user wrote it.
            variables = (f"{name}={value}" for name, value in launch.environment.items())
            script = self.scratch.path / "run"
            words = shlex.join(["/usr/bin/env", "-i", *variables, launch.arguments[0]])
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {words} "$@"\n'))
            script.chmod(0o700)
            if os.access(script, os.X_OK):
                return [str(script), *launch.arguments[1:]]
        plan = self.scratch.path / "plan.json"
        plan.write_text(launch.plan() + "\n")
        return [*SUPERVISOR, str(plan)]

    def isolation_fault(self, status: int, log: str, was_ready: bool) -> str | None:
        """After the bot ended unexpectedly, return why its sandbox or container engine is to blame, if so."""
        if isinstance(self.isolation, Container):
            return self.isolation.problem() if was_ready else self.isolation.start_problem(status, log)
        return self.isolation.retry() if self.isolation else None


def prepare(bot: Bot, limits: BotLimits, hosted: bool = True, game: Game | None = None) -> Program:
    """Prepare a bot for launching. Unless `hosted`, a Python file runs as a script and needs no `act`."""
    require_posix("running a bot")
    if is_address(bot.command):
        raise InputError(
            f"{BrokerAddress.parse(bot.command).name} is a broker, and no program that can be run"
        )
    for name, value in bot.environment.items():
        if not re.fullmatch(r"[^=\0]+", name) or "\0" in value:
            raise InputError(f"{bot.name or bot.command}: {name!r} cannot be set as an environment variable")
    is_image = bot.command.startswith("docker:")
    try:
        program = _contained(bot, _caps(limits), hosted) if is_image else _local(bot, limits, hosted, game)
        if program.isolation and (problem := program.isolation.problem()):
            raise NoIsolation(f"isolation is not available for {program.name}: {problem}")
    except NoIsolation as error:
        if is_image or limits.isolate:
            raise
        raise NoIsolation(f"{error}\n{TRUST_ADVICE}") from None
    return program


def _caps(limits: BotLimits) -> Caps:
    return Caps(limits.memory_mb << 20, limits.processes, limits.disk_mb << 20)


def _contained(bot: Bot, caps: Caps, hosted: bool) -> Program:
    image, *arguments = split(bot.command.removeprefix("docker:"))
    role = role_of_image(image) if hosted else None
    command = arguments
    if role:
        bot_command = arguments or ["python3", COMBATANT, THEIR_NAMES[role]]
        command = ["python3", "-c", _BRIDGE.read_text(), "alone", *bot_command]
    container = Container.of(image, command, caps)
    return Program(
        bot.name or image.rpartition("/")[2],
        Hasher().fingerprint([container.image, arguments, dict(bot.environment)]),
        container.launch({**_DEFAULT_ENVIRONMENT, **bot.environment}),
        container,
        Scratch(),
        speaks_amqp=bool(role),
        role=role or "",
    )


def _local(bot: Bot, limits: BotLimits, hosted: bool, game: Game | None) -> Program:
    if not directory_of(bot).is_dir():
        raise InputError(f"{bot.name or bot.command}: {directory_of(bot)} is not a directory")
    scratch, isolated = Scratch(), is_sandboxed(bot, limits.isolate)
    variables = {**_DEFAULT_ENVIRONMENT, **bot.environment}
    inherited = {name: os.environ[name] for name in SAFE_VARIABLES if name in os.environ}
    search = {"PATH": SEARCH_PATH, **variables} if isolated else {**inherited, **variables}
    shown: list[Path] = []
    if (file := named_file(bot)) and file.suffix.lower() == ".zip":
        named = ["--game", relative_to(game.reference, Path.cwd())] if _has_own_rules(game) else []
        source = archive_source(file, scratch, hosted, named)
        # The archive holds a saved agent, which may search.
        if game and named and named[-1] in source.arguments:
            shown = [file.source.absolute() for file in game_files(game).values()]
        files, contents = list(source.files), None
        identity = Hasher().fingerprint([["zip"], dict(bot.environment)], files)
    else:
        source = unpacked_source(bot, hosted)
        files = own_files(bot, source, limits.isolate)
        identity, contents = identify(bot, source, files, limits.isolate, search)
        if isolated and bot.visible is not None:
            _warn_of_hidden(bot.name or source.name, own_files(bot, source, False), files)
    if isolated and not limits.isolate and source.arguments[0] == "node" and (node := _users_node()):
        source, shown = replace(source, arguments=[str(node), *source.arguments[1:]]), [node]
    arguments = located(source, search)
    if bot.command.startswith(UCI):
        arguments = split_terms(arguments)[0]
    if source.speaks_amqp and hosted:
        arguments = [sys.executable, "-I", "-S", str(_BRIDGE), "alone" if isolated else "shared", *arguments]
        shown += [_HOSTS] if _HOSTS.is_file() else []  # Many such bots connect to `localhost` by name.
    program = Program(
        bot.name or source.name,
        identity,
        Launch(arguments, source.directory, search),
        None,
        scratch,
        contents,
        plain=not (isolated or bot.environment) and source.directory == Path.cwd(),
        speaks_amqp=source.speaks_amqp,
        role=source.role,
        is_function=source.is_function,
    )
    if not isolated:
        return program
    if (source.directory / CARD_FILE).is_file():
        compile_for_sandboxes()
    system = runtime()
    sandbox = replace(
        Sandbox.of([*files, *shown], source.directory, _caps(limits), scratch, bot.toolchain),
        # A tournament's directory holds its seed.
        hidden=[store for top in files for store in stores_in(top) if not is_run(store)],
        # The user did not ask for this sandbox, so it must not break a bot that writes beside its files.
        copied=[] if limits.isolate else [path for path in files if not is_within(path, system)],
    )
    return replace(program, launch=sandbox.launch(arguments, variables), isolation=sandbox)


def _warn_of_hidden(name: str, wanted: Sequence[Path], shown: Sequence[Path]) -> None:
    if hidden := [path for path in wanted if path not in shown]:
        cause = "which is another entrant's or lies outside its folder, so the sandbox hides that"
        message = f"'{name}' names {hidden[0]}, {cause}. If you trust these bots, add --no-isolate"
        warnings.warn(message, SparringWarning, stacklevel=2)


def _users_node() -> Path | None:
    """Find the user's `node` if the system has none. Version managers keep it in the home, as one file."""
    found = not shutil.which("node", path=SEARCH_PATH) and shutil.which("node")
    return Path(found).resolve() if found else None


def _has_own_rules(game: Game | None) -> TypeGuard[Game]:
    """Tell whether this is a user's game in which a bot can be given the position to search from."""
    return game is not None and bool(game.sources) and has_records(game)
