"""Read a roster, which is a TOML file that lists a tournament's agents."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sparring.agents.amqp.address import is_address
from sparring.agents.amqp.images import parse_image, role_of_image
from sparring.agents.bots.description import COMMAND_PREFIXES, SUFFIXES, Bot, is_bot, split_prefix
from sparring.agents.bots.sources import absolute, split
from sparring.agents.interface import Agent
from sparring.agents.terms import OPTION, Terms
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.settings import Settings, read_toml, validate


@dataclass(frozen=True)
class Entrant:
    """An agent that has not been loaded yet.

    With no `name`, the agent's own name is used. With no `role`, it plays every role. Entrants of the same
    `team` do not meet.
    """

    source: str | Bot | Agent | Callable[..., Any] = field(repr=False)  # A broker's URL may hold a password.
    name: str = ""
    role: str = ""
    deterministic: bool = False
    team: str = ""
    terms: Terms = field(default_factory=Terms)
    in_folder: bool = False
    """Whether it was found in a folder, in which case the user may never have read its description."""

    @property
    def bot(self) -> Bot | None:
        """The outside program that this entrant runs, or None for one of sparring's own agents."""
        source = self.source
        return source if isinstance(source, Bot) else Bot(self.command) if is_bot(self.command) else None

    @property
    def command(self) -> str:
        """The text that names the agent. It is empty for an agent that is already loaded."""
        source = self.source
        return source.command if isinstance(source, Bot) else source if isinstance(source, str) else ""


def _as_text(value: Any) -> Any:
    """Accept numbers and booleans as text, because people leave the quotes off `THREADS = 1`."""
    return str(value).lower() if isinstance(value, int | float) else value


_Text = Annotated[str, BeforeValidator(_as_text)]


class _Entry(Settings):
    name: _Text = ""
    command: str = ""
    """A program's command line, a `.py` or `.zip` file, `gtp:COMMAND`, `uci:COMMAND` or `docker:IMAGE`."""
    load: str = ""
    """One of sparring's own agents, written as on the command line. It takes the place of `command`."""
    directory: str = ""
    environment: dict[str, _Text] = Field(default_factory=dict)
    role: str = ""
    deterministic: bool = False
    team: _Text = ""
    tc: _Text = ""
    nodes: _Text = ""
    depth: _Text = ""
    options: dict[str, _Text] = Field(default_factory=dict)
    """A UCI engine's options."""


class _Roster(Settings):
    version: Literal[1] = 1
    agent: list[Any] = Field(default_factory=list)


def read_roster(path: Path) -> list[Entrant]:
    """Read a roster's entrants. Relative paths are taken from the roster's directory."""
    values = read_toml(path)
    if isinstance(values.get("agent"), dict):
        raise InputError(f"{path}: write [[agent]], with double brackets, above each agent")
    entries = validate(_Roster, values, str(path), "key").agent
    if not entries:
        raise InputError(f"{path}: lists no agents. Begin each with a line [[agent]]")
    return [_entrant(entry, path.parent, f"{path}, agent {n}") for n, entry in enumerate(entries, 1)]


def _entrant(values: Any, home: Path, where: str) -> Entrant:
    if not isinstance(values, dict):
        raise InputError(f"{where}: expected a table that begins with a line [[agent]]")
    entry = validate(_Entry, values, where, "key")
    command, load = entry.command.strip(), entry.load.strip()
    if bool(command) == bool(load):
        raise InputError(f"{where}: give either 'command' or 'load'")
    directory = home / user_path(entry.directory.strip())
    if not directory.is_dir():
        raise InputError(f"{where}: the directory {directory} does not exist")
    source: str | Bot = load
    if entry.directory and (command or is_bot(load)):
        source = Bot(command or load, entry.name, directory, entry.environment)
    elif command or is_bot(load):
        # The roster's directory is not made the bot's own, since its rivals may lie there too.
        source = Bot(_with_full_paths(command or load, home, where), entry.name, None, entry.environment)
    elif entry.environment:
        raise InputError(f"{where}: only a 'command' has an environment")
    elif os.path.lexists(directory / re.split("[@:]", load)[0]) and not load.startswith("~"):
        source = str(directory / load)
    role, team = tagged(command or load)
    pairs = [(key, text) for key in ("tc", "nodes", "depth") if (text := getattr(entry, key))]
    try:
        terms = Terms.read([*pairs, *((OPTION + name, value) for name, value in entry.options.items())])
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    role, team = entry.role.strip() or role, entry.team.strip() or team
    return Entrant(source, entry.name, role, entry.deterministic, team, terms)


def tagged(agent: str) -> tuple[str, str]:
    """Return the role and the team in an rl_tournament image's name. For other agents both are empty."""
    role = agent.startswith("docker:") and role_of_image(image := agent[7:].partition(" ")[0])
    return (role, parse_image(image).team) if role else ("", "")


def _with_full_paths(command: str, home: Path, where: str) -> str:
    """Return the command, with each word that names a file in `home` made absolute."""
    home = absolute(home, Path.cwd())
    if command.startswith("docker:") or is_address(command):
        return command
    if command.lower().endswith(SUFFIXES) and os.path.lexists(home / command):
        return str(home / command)
    prefix, line = split_prefix(command)
    try:
        words = split(line)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if len(words) == 1 and command.lower().endswith(SUFFIXES) and not command.startswith(COMMAND_PREFIXES):
        return str(home / words[0])
    # As in a shell, a first word with no slash is looked for on the PATH.
    is_path = [bool(index or "/" in word) and os.path.isfile(home / word) for index, word in enumerate(words)]  # noqa: PTH113
    return prefix + shlex.join(
        str(home / word) if path else word for word, path in zip(words, is_path, strict=True)
    )
