"""Describe an event's entrants so that a worker on another machine can load them from a file bundle."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sparring.agents.bots.description import COMMAND_PREFIXES, SUFFIXES, Bot, is_bot, split_prefix
from sparring.agents.bots.identity import is_sandboxed, own_files
from sparring.agents.bots.sources import absolute, command_source, unpacked_source
from sparring.agents.loading import NAMED, absolute_agent, find_saved, is_pretrained
from sparring.agents.terms import Terms
from sparring.arena.entrants.roster import Entrant
from sparring.formats.settings import parse_pairs
from sparring.games.interface import with_options
from sparring.runners.cluster.shipping.bundle import FileBundle
from sparring.store.runs import NASH, is_run

_SYSTEM = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/local/bin/", "/etc/", "/nix/")


@dataclass(frozen=True)
class PortableEntrant:
    """An entrant that a worker can load.

    sources: one agent, or the agents of a mixture with their `weights`.
    exact: whether its fingerprint must match the driver's. This is false if it uses a node's own files.
    """

    sources: Sequence[str | Bot]
    deterministic: bool = False
    weights: Sequence[float] = ()
    exact: bool = True
    terms: Terms = field(default_factory=Terms)


def pack_entrant(
    entrant: Entrant, bundle: FileBundle, isolate: bool | None, refereed: bool
) -> PortableEntrant | None:
    """Add an entrant's files to the bundle, and describe the entrant for a worker.

    The result is None for an agent that is a Python object, or that connects through a broker.
    """
    source = entrant.source
    if not isinstance(source, str | Bot) or entrant.command.lower().startswith(("amqp://", "amqps://")):
        return None
    if isinstance(source, Bot) or refereed or is_bot(source):
        bot, exact = pack_bot(source if isinstance(source, Bot) else Bot(source), bundle, isolate)
        return PortableEntrant([bot], entrant.deterministic, exact=exact)
    if source.partition(":")[0].strip().lower() in NAMED or is_pretrained(source):
        return PortableEntrant([source], entrant.deterministic)
    place, options = _place_and_options(absolute_agent(source, Path.cwd()))
    run, _, which = place.rpartition("@")
    if which == NASH and is_run(Path(run)):
        from sparring.agents.snapshots import find_nash

        weights = find_nash(Path(run))
        parts = [_pack_saved(f"{run}@{snapshot}", options, bundle) for snapshot in weights]
        return PortableEntrant(parts, entrant.deterministic, list(weights.values()))
    if os.path.isfile(place):  # noqa: PTH113 (it never raises)
        model = Path(place)
        for file in model.parent.iterdir():  # An ONNX model may keep its weights in MODEL.onnx.data.
            if file.name.startswith(model.name):
                bundle.add(file)
        return PortableEntrant([with_options(place, options)], entrant.deterministic)
    return PortableEntrant([_pack_saved(place, options, bundle)], entrant.deterministic)


def pack_bot(bot: Bot, bundle: FileBundle, isolate: bool | None) -> tuple[Bot, bool]:
    """Add a bot's files to the bundle.

    Return the bot with absolute paths, and whether all that its fingerprint covers is sent unchanged.
    """
    if bot.command.startswith("docker:"):
        return bot, True
    directory = absolute(bot.directory or ".", Path.cwd())
    exact = not any("/" in value for value in bot.environment.values())
    file = absolute(bot.command, directory)
    is_command = bot.command.startswith(COMMAND_PREFIXES)
    if not is_command and bot.command.lower().endswith(SUFFIXES) and os.path.isfile(file):  # noqa: PTH113
        command, installed = str(file), {}
    else:
        prefix, line = split_prefix(bot.command)
        source = command_source(line, directory)
        installed = {file: file for file in source.files if _is_installed(file)}
        words = [str(installed.get(absolute(word, directory), word)) for word in source.arguments]
        command, exact = prefix + shlex.join(words), exact and not installed
        for path in installed:
            if str(path) != sys.executable:
                bundle.need(path)
    is_archive = command.lower().endswith(".zip") and not command.startswith(COMMAND_PREFIXES)
    for path in [file] if is_archive else own_files(bot, unpacked_source(bot), isolate):
        if path not in installed:
            bundle.add(path) if is_sandboxed(bot, isolate) else bundle.add_code(path)
    return replace(bot, command=command, directory=bot.directory and directory), exact


def _is_installed(file: Path) -> bool:
    """Tell whether a file belongs to the system or a Python environment, so that a copy would not work."""
    prefix = file.parent.parent
    in_environment = (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists()
    return in_environment or str(file).startswith(_SYSTEM) or str(file) == sys.executable


def _place_and_options(text: str) -> tuple[str, dict[str, str]]:
    if os.path.isdir(text) or (":" not in text.rpartition("@")[2] and "@" in text):  # noqa: PTH112
        return text, {}
    place, _, options = text.partition(":")
    return place, parse_pairs(filter(str.strip, options.split(",")), text)


def _pack_saved(place: str, options: dict[str, str], bundle: FileBundle) -> str:
    """Add a saved agent to the bundle, without the rest of its run, and return its AGENT argument."""
    from sparring.agents.saved import read_card, run_network_file

    directory, run = find_saved(place)
    bundle.add(directory)
    if network := options.get("network") or (run and run_network_file(run, read_card(directory).network)):
        bundle.add_code(network)
        options = options | {"network": network}
    return with_options(str(directory), options)
