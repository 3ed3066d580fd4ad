"""Which program a bot is, and the clocks and limits that it plays under."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from sparring.agents.amqp.address import is_address
from sparring.formats.settings import Settings

if TYPE_CHECKING:
    from sparring.processes.toolchain import Toolchain

GTP, UCI = "gtp:", "uci:"
COMMAND_PREFIXES = ("cmd:", GTP, UCI)
"""Each of these comes before a command line, and says which protocol the program speaks."""
PREFIXES = (*COMMAND_PREFIXES, "docker:")
SUFFIXES = (".py", ".zip")


def is_bot(agent: str) -> bool:
    """Tell whether an AGENT argument names an outside program."""
    names_network = re.search(r"[:,]\s*network\s*=", agent, re.IGNORECASE)  # As in `SAVED:network=net.py`.
    is_file = agent.lower().endswith(SUFFIXES) and not names_network
    return agent.startswith(PREFIXES) or is_address(agent) or is_file


def split_prefix(command: str) -> tuple[str, str]:
    """Split a command into its prefix, which is `cmd:` if it has none, and its command line."""
    prefix = next(filter(command.startswith, COMMAND_PREFIXES), "cmd:")
    return prefix, command.removeprefix(prefix)


@dataclass(frozen=True)
class Bot:
    """An outside program that plays games."""

    command: str = field(repr=False)
    """`FILE.py`, `FILE.zip`, `docker:IMAGE`, `amqp://…`, or a command with or without its prefix."""
    name: str = ""
    """The bot's name. If it is empty, a name is made from the command."""
    directory: Path | None = None
    """The directory where the bot runs and its relative paths start. All of it counts as the bot's files."""
    environment: Mapping[str, str] = field(default_factory=dict)
    toolchain: "Toolchain | None" = None
    """The only packages and compilers that the bot sees when isolated. With None, it sees all of them."""
    visible: tuple[Path, ...] | None = None
    """The only files and directories that the sandbox may show to a bot that came in a folder."""

    @property
    def is_foreign(self) -> bool:
        """Whether the bot came in a folder or an archive, as other people's bots do."""
        is_archive = self.command.lower().endswith(".zip") and not self.command.startswith(PREFIXES)
        return is_archive or self.visible is not None


class BotLimits(Settings):
    """The clocks and resource limits that a bot plays under."""

    start_seconds: float = Field(60, gt=0)
    """Seconds for a bot to load and say that it is ready."""
    move_seconds: float | None = Field(10, gt=0)
    """Seconds for each move. None switches the clock off."""
    isolate: bool | None = None
    """Whether bots run under bubblewrap. By default, bots from folders and archives do."""
    memory_mb: int = Field(2048, ge=32, le=1 << 24)
    """The memory that all of an isolated bot's processes may use together."""
    processes: int = Field(64, ge=1, le=1 << 20)
    """The most processes and threads that an isolated bot may have."""
    disk_mb: int = Field(64, ge=1, le=1 << 24)
    """The scratch space that an isolated bot may use."""
    output_mb: int = Field(256, ge=1)
    """How much a bot may print in one game before it forfeits."""
    log_kb: int = Field(64, ge=1)
    """How much of a bot's output is kept for each game. The log keeps the start and the end."""
