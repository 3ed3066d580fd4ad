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

PREFIXES = ("cmd:", "docker:")
SUFFIXES = (".py", ".zip")


def is_bot(agent: str) -> bool:
    """Whether an AGENT argument names an outside program."""
    names_network = re.search(r"[:,]\s*network\s*=", agent, re.IGNORECASE)  # As in `SAVED:network=net.py`.
    is_file = agent.lower().endswith(SUFFIXES) and not names_network
    return agent.startswith(PREFIXES) or is_address(agent) or is_file


@dataclass(frozen=True)
class Bot:
    """An outside program. `load_bot` in `agents.bots.agent` makes an agent of it."""

    command: str = field(repr=False)
    """`FILE.py`, `FILE.zip`, `docker:IMAGE`, `amqp://…` or `cmd:COMMAND`. Any other text is a command too."""
    name: str = ""
    """Made from the command when empty."""
    directory: Path | None = None
    """Where it runs and where its relative paths start. All of it counts as the bot's own files."""
    environment: Mapping[str, str] = field(default_factory=dict)
    toolchain: "Toolchain | None" = None
    """The only packages and compilers that it sees when isolated. None shows all."""
    visible: tuple[Path, ...] | None = None
    """For a bot that came in a folder: the only files and directories that its sandbox may show."""

    @property
    def is_foreign(self) -> bool:
        """Whether it came as other people's bots do, in a folder or an archive."""
        is_archive = self.command.lower().endswith(".zip") and not self.command.startswith(PREFIXES)
        return is_archive or self.visible is not None


class BotLimits(Settings):
    """To report a wrong value as an `InputError`, build it with `formats.settings.validate`."""

    start_seconds: float = Field(60, gt=0)
    """Time for a bot to load and say that it is ready."""
    move_seconds: float | None = Field(10, gt=0)
    """Time for each move. None switches the clock off."""
    isolate: bool | None = None
    """Whether bots run under bubblewrap. By default, those of folders and archives do."""
    memory_mb: int = Field(2048, ge=32, le=1 << 24)
    """Memory of all of an isolated bot's processes together."""
    processes: int = Field(64, ge=1, le=1 << 20)
    """Processes and threads of an isolated bot."""
    disk_mb: int = Field(64, ge=1, le=1 << 24)
    """Scratch space of an isolated bot."""
    output_mb: int = Field(256, ge=1)
    """What a bot may print in one game before it forfeits."""
    log_kb: int = Field(64, ge=1)
    """How much of that is kept: the start and the end."""
