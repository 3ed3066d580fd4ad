"""The starter kit: all that an entrant needs to write a bot and try it at home."""

import base64
import hashlib
import os
from importlib import metadata
from pathlib import Path

from sparring import __version__
from sparring.agents.amqp.address import is_address
from sparring.agents.bots.description import PREFIXES
from sparring.agents.loading import NAMED, absolute_agent, find_saved, split_agent
from sparring.contest.field import named_baselines
from sparring.contest.games import GAME_DIRECTORY, game_for, portable
from sparring.contest.guide import write_guide
from sparring.contest.rules import RULES_FILE, Rules
from sparring.contest.settings import ContestSettings
from sparring.contest.state import KIT_DIRECTORY
from sparring.contest.submissions import SAVED_FILES
from sparring.errors import InputError
from sparring.games.interface import Game, with_options
from sparring.games.loading import BUILT_IN, built_in_module, relative_to
from sparring.processes.archives import pack, visible_files
from sparring.store.files import write_file

GUIDE_FILE = "GUIDE.md"
STARTER_BOT = Path(__file__).with_name("starter_bot.txt")
WHEEL_FILE = f"sparring-{__version__}-py3-none-any.whl"


def write_kit(directory: Path, settings: ContestSettings) -> Path:
    """Bring it up to date. The organiser's own files in it stay, and so does an edited `bot.py`."""
    kit, conditions = directory / KIT_DIRECTORY, settings.conditions()
    game = game_for(conditions, directory)
    reference, files = portable(game, game.reference)
    practice, agent_files = _practice(settings, directory)
    public = {"game": reference if files else relative_to(settings.game, directory), "baselines": practice}
    rules = Rules(
        name=settings.name,
        url=settings.site.url,
        conditions=conditions.model_copy(update=public),
        modules=settings.entries.toolchain.modules(),
        rounds={planned.name: planned.public_options for planned in settings.round},
    )
    copied = files | agent_files | _announced_files(rules, directory) | _built_in_sources(game)
    for place, path in copied.items():
        write_file(kit / place, path.read_bytes())
    if not (kit / "bot.py").exists():
        write_file(kit / "bot.py", STARTER_BOT.read_bytes())
    for old in kit.glob("sparring-*.whl"):
        old.unlink()
    write_file(kit / WHEEL_FILE, _wheel())
    write_file(kit / GUIDE_FILE, write_guide(settings, game, list(named_baselines(practice)), WHEEL_FILE))
    write_file(kit / RULES_FILE, rules.model_dump_json(indent=2))
    return kit


def zipped_kit(directory: Path, url: str) -> bytes:
    """`url` is the site's address, for a kit that names none."""
    kit = directory / KIT_DIRECTORY
    rules = Rules.read(kit)
    files: dict[str, Path | bytes] = {**visible_files(kit)}
    files[RULES_FILE] = rules.model_copy(update={"url": rules.url or url}).model_dump_json(indent=2).encode()
    return pack({f"{KIT_DIRECTORY}/{name}": file for name, file in files.items()})


def _practice(settings: ContestSettings, directory: Path) -> tuple[tuple[str, ...], dict[str, Path]]:
    """The practice agents as the kit names them, and their files."""
    agents, files = [], {}
    for name, agent in named_baselines(settings.practice).items():
        if is_address(agent) or agent.startswith(PREFIXES):
            raise InputError(f"key 'practice': '{name}' cannot go into the kit. Use a file or a saved agent")
        if agent.partition(":")[0].lower() in NAMED:
            agents.append(agent if name == agent else f"{name}={agent}")
            continue
        found, options = split_agent(absolute_agent(agent, directory))
        source = Path(found)
        place = f"baselines/{name.replace(os.sep, '-').replace(':', '-').replace('@', '-')}"
        if source.is_file():
            files[place := place + source.suffix] = source
        else:
            saved, _ = find_saved(str(source))
            files |= {f"{place}/{file}": saved / file for file in SAVED_FILES}
        agents.append(with_options(place, options))
    return tuple(agents), files


def _announced_files(rules: Rules, directory: Path) -> dict[str, Path]:
    """Those of the contest's own that a round's public options name, such as a level."""
    named = {value for own in rules.rounds.values() for value in own.values() if isinstance(value, str)}
    inside = (name for name in named if not Path(name).is_absolute() and ".." not in Path(name).parts)
    return {name: directory / name for name in inside if os.path.isfile(directory / name)}  # noqa: PTH113


def _built_in_sources(game: Game) -> dict[str, Path]:
    """To read. The rules that run are those in the wheel."""
    if game.sources or game.name not in BUILT_IN:
        return {}
    file = Path(str(built_in_module(game.name).__file__))
    own = visible_files(file.parent) if file.stem == "__init__" else {file.name: file}
    return {f"{GAME_DIRECTORY}/{name}": path for name, path in own.items()}


def _wheel() -> bytes:
    """This very sparring, so that every entrant has the server's rules."""
    installed, info = metadata.distribution("sparring"), f"sparring-{__version__}.dist-info"
    sources = visible_files(Path(__file__).parents[1])
    files = {f"sparring/{name}": path.read_bytes() for name, path in sources.items()}
    files |= {
        f"{info}/{name}": (installed.read_text(name) or "").encode()
        for name in ("METADATA", "entry_points.txt")
    }
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: sparring\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    return pack({**files, f"{info}/RECORD": "".join([*lines, f"{info}/RECORD,,\n"]).encode()})


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
