"""Work out the command that each kind of bot runs, and the files that belong to it."""

import ast
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from sparring.agents.amqp.roles import role_named
from sparring.agents.bots.description import COMMAND_PREFIXES, SUFFIXES, Bot, split_prefix
from sparring.agents.bots.neighbours import SCRIPTS
from sparring.agents.terms import OPTION
from sparring.errors import InputError
from sparring.formats.imports import imported_names, parsed
from sparring.formats.paths import user_path
from sparring.formats.settings import Settings, read_toml, validate
from sparring.processes.archives import unpack
from sparring.processes.scratch import Scratch
from sparring.processes.toolchain import SEARCH_PATH
from sparring.store.runs import CARD_FILE, WEIGHTS_FILE, is_run

MANIFEST = "bot.toml"
ENTRY_FILES = ("bot.py", "main.py", "agent.py")
HOST_MODULES = ("collections", "io", "json", "math", "os", "random", "re", "sys", "time")
"""The modules that `host.py` has imported, directly or not, before it loads a bot."""
_HOST = Path(__file__).with_name("host.py")


@dataclass(frozen=True)
class BotSource:
    name: str
    arguments: Sequence[str]
    directory: Path
    files: Sequence[Path]
    speaks_amqp: bool = False
    role: str = ""

    @property
    def is_function(self) -> bool:
        """Whether the bot is a Python file whose `act` we call."""
        return str(_HOST) in self.arguments


class BotManifest(Settings):
    command: str = ""
    """The command to run in the bot's directory. The default is its Python file, or the saved agent there."""
    build: str = ""
    """A command that a contest runs once, when the entry arrives."""
    role: str = ""
    """The only role that the bot plays."""
    protocol: Literal["lines", "amqp"] | None = None
    """The default is `amqp` for a Python file that imports pika and has no `act`, and otherwise `lines`."""


def read_manifest(directory: Path) -> BotManifest:
    file = directory / MANIFEST
    return validate(BotManifest, read_toml(file), str(file), "key") if file.is_file() else BotManifest()


def manifest_command(directory: Path) -> str:
    if not (command := read_manifest(directory).command):
        raise InputError(f"{directory / MANIFEST}: key 'command' is missing")
    return command


def named_file(bot: Bot) -> Path | None:
    """Return the bot's `.py` or `.zip` file. `python bot.py` is a command, but `my bot.py` may be a file."""
    path = absolute(bot.command, directory_of(bot))
    if bot.command.startswith(COMMAND_PREFIXES):
        return None
    is_file = " " not in bot.command or os.path.isfile(path)  # noqa: PTH113
    return path if is_file and path.suffix.lower() in SUFFIXES else None


def directory_of(bot: Bot) -> Path:
    return absolute(bot.directory or ".", Path.cwd())


def unpacked_source(bot: Bot, hosted: bool = True) -> BotSource:
    """Describe a local bot that is not an archive. It owns its directory, if any, and the files it names."""
    directory = directory_of(bot)
    if file := named_file(bot):
        source = python_source(file, directory if bot.directory else file.parent, hosted)
    else:
        source = command_source(split_prefix(bot.command)[1], directory)
    if not bot.directory:
        return source
    return replace(
        source, files=[directory, *(path for path in source.files if not path.is_relative_to(directory))]
    )


def python_source(file: Path, directory: Path, hosted: bool, protocol: str | None = None) -> BotSource:
    _require_file(file)
    speaks_amqp = hosted and (protocol == "amqp" if protocol else _is_pika_script(file))
    host = ["-P", str(_HOST)] if hosted and not speaks_amqp else []
    return BotSource(file.stem, [sys.executable, *host, str(file)], directory, [file], speaks_amqp)


def _is_pika_script(file: Path) -> bool:
    tree = parsed(file) if b"pika" in file.read_bytes() else None
    if tree is None or "pika" not in imported_names(file):
        return False
    return not any(isinstance(node, ast.FunctionDef) and node.name == "act" for node in tree.body)


def archive_source(archive: Path, scratch: Scratch, hosted: bool, game: Sequence[str] = ()) -> BotSource:
    """Unpack an archive and describe its bot. `game` holds the arguments that tell a saved agent its game."""
    _require_file(archive)
    top = scratch.path / "bot"
    top.mkdir()
    unpack(archive, top)
    while len(entries := _visible(top)) == 1 and entries[0].is_dir():
        top = entries[0]
    try:
        manifest = read_manifest(top)
        arguments = split(manifest.command) if manifest.command else []
    except InputError as error:
        raise InputError(f"{archive}: {str(error).replace(f'{top}/', '')}") from None
    source = BotSource(
        archive.stem, arguments, top, [top], manifest.protocol == "amqp", role_named(manifest.role)
    )
    if arguments:
        if (program := top / arguments[0]).is_file() and program.resolve().is_relative_to(top):
            program.chmod(0o755)  # Many archivers drop this permission.
        return source
    scripts = [entry for entry in entries if entry.suffix == ".py" and entry.is_file()]
    named = [top / name for name in ENTRY_FILES if top / name in scripts]
    if not named and (top / CARD_FILE).is_file() and (top / WEIGHTS_FILE).is_file():
        if is_run(top):  # A run would load its own code.
            raise InputError(f"{archive}: it holds a run. Make a submission of it with `sparring export`")
        # With -P, no file of the archive can be imported.
        host = [sys.executable, "-P", "-m", "sparring", "bot", ".", "--stdio", *game]
        return replace(source, arguments=host, speaks_amqp=False)
    if not named and len(scripts) != 1:
        raise InputError(f"{archive}: it needs a {ENTRY_FILES[0]}, or a {MANIFEST} with a command")
    script = python_source((named or scripts)[0], top, hosted, manifest.protocol)
    return replace(source, arguments=script.arguments, speaks_amqp=script.speaks_amqp)


def command_source(command: str, directory: Path) -> BotSource:
    """Describe a command, whose files are those that it names. A directory counts only if it is declared."""
    arguments = split(command)
    files = list(_named_files(arguments, directory).values())
    scripts = [file for file in files if file.suffix in SCRIPTS]
    return BotSource(scripts[0].stem if scripts else Path(arguments[0]).name, arguments, directory, files)


def placeless_words(source: BotSource, declared: bool) -> list[str]:
    """Return a command's words in a form that does not depend on where its files are."""
    words = list(source.arguments)
    for index, file in _named_files(words, source.directory).items():
        option = words[index].partition("=")[0] + "=" if words[index].startswith(("-", OPTION)) else ""
        inside = declared and file.is_relative_to(source.directory)
        words[index] = option + (str(file.relative_to(source.directory)) if inside else file.name)
    return words


def _named_files(arguments: Sequence[str], directory: Path) -> dict[int, Path]:
    """Map word indices to the files they name. A first word with no slash is sought on the PATH instead."""
    paths = {
        index: absolute(word.partition("=")[2] if word.startswith(("-", OPTION)) else word, directory)
        for index, word in enumerate(arguments)
        if index or "/" in word
    }
    return {index: path for index, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113 (long words)


def located(source: BotSource, variables: Mapping[str, str]) -> list[str]:
    """Return the arguments, with the program's full path first."""
    word, *rest = source.arguments
    beside = absolute(word, source.directory)
    found = shutil.which(str(beside) if "/" in word else word, path=variables.get("PATH"))
    if found:
        return [str(Path(found).absolute()), *rest]
    if os.path.isfile(beside):  # noqa: PTH113 (a long word is no error here)
        advice = "it is not executable (chmod +x)" if "/" in word else f"write it as ./{word}"
        raise InputError(f"cannot run '{word}': {advice}")
    if variables.get("PATH") == SEARCH_PATH and shutil.which(word):
        raise InputError(f"cannot run '{word}': the sandbox hides it. If you trust it, add --no-isolate")
    raise InputError(f"cannot run '{word}': no such program")


def split(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot read the command {command!r:.100}: {str(error).lower()}") from None
    if not arguments or not arguments[0] or "\0" in command:
        raise InputError(f"{command!r:.100} is not a command")
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in arguments]  # noqa: PTH111


def absolute(path: str | Path, directory: Path) -> Path:
    """Make a path absolute without following links, as a virtual environment's Python needs its own name."""
    return Path(os.path.normpath(directory / user_path(path)))


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: no permission to read it")


def _visible(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX")))
