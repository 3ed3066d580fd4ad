"""The options of a match or a tournament. They are stored, so that a resumed event keeps them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sparring.agents.bots.description import BotLimits
from sparring.arena.adjudication import Adjudication
from sparring.arena.entrants.roster import Entrant
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.settings import validate

FORMAT = 1
MAX_GAMES = 1_000_000
# Games played under other values of these could not be rated together with the stored ones.
_FIXED: tuple[str, ...] = (
    "format",
    "seed",
    "opening_moves",
    "move_time",
    "clock",
    "referee",
    "referee_seats",
)
_PER_PLAYER = ("tc", "nodes", "depth", "option")
_ADJUDICATION = tuple(Adjudication.model_fields)
_FIXED += ("in_order", *_PER_PLAYER, *_ADJUDICATION)
# Together these decide when to stop, so giving either one replaces both.
_LENGTH = ("games", "confidence")
_CAPS = ("memory_mb", "processes", "disk_mb")
_LIMITS = BotLimits()


def _as_words(value: Any) -> Any:
    """Take one value, a list of them, or a mapping whose pairs are written `KEY=VALUE`."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    return list(map(str, value if isinstance(value, list | tuple) else [value]))


_Words = Annotated[list[str], BeforeValidator(_as_words)]


class EventPlan(Adjudication):
    format: str = "round-robin"
    """A tournament's format, or `match`, or `sprt`."""
    games: int | None = Field(None, ge=1, le=MAX_GAMES)
    """Games for each pairing, or in total for an adaptive tournament."""
    rounds: int | None = Field(None, ge=1, le=1000)
    """Rounds of a Swiss tournament."""
    confidence: float | None = Field(None, ge=0.5, lt=1)
    """Stop once the best agent is known with this confidence."""
    seed: int = Field(0, ge=0, lt=1 << 63)
    """Fixes the openings, the dice and our own agents' random choices."""
    opening_moves: int | None = Field(None, ge=0, le=1000)
    """Random moves that start each game. Default: as few as give distinct games."""
    openings: Annotated[
        str | None, BeforeValidator(lambda path: path and str(user_path(path).absolute()))
    ] = None
    """An opening book. `opening_moves` then limits the length of its lines."""
    in_order: bool = False
    """Whether the book is played from its top, and not shuffled."""
    tc: _Words = Field(default_factory=list)
    """Game clocks. Like `nodes` and `depth`, each is a value for all players, or `PLAYER=VALUE`."""
    nodes: _Words = Field(default_factory=list)
    depth: _Words = Field(default_factory=list)
    option: _Words = Field(default_factory=list)
    """`NAME=VALUE` for every UCI engine."""
    move_time_given: bool = False
    """Whether `move_time` was asked for. Engines then use it up, and it holds beside a game clock too."""
    move_time: float | None = Field(_LIMITS.move_seconds, gt=0, le=1e6)
    """Seconds for each move of a bot."""
    clock: bool = True
    """Whether bots' moves are timed at all."""
    start_time: float = Field(_LIMITS.start_seconds, gt=0, le=1e6)
    """Seconds for a bot to load."""
    parallel: int | None = Field(None, ge=1)
    """The most games with bots at once. Default: as many as the cores allow."""
    isolate: bool = False
    """Run every bot under bubblewrap, and not only those of folders and archives."""
    trusted: bool = False
    """Run no bot under bubblewrap. Giving `isolate=False` sets this."""
    memory_mb: int = _LIMITS.memory_mb
    """Memory of an isolated bot."""
    processes: int = _LIMITS.processes
    """Processes and threads of an isolated bot."""
    disk_mb: int = _LIMITS.disk_mb
    """Scratch space of an isolated bot."""
    output_mb: int = _LIMITS.output_mb
    """What a bot may print in one game before it forfeits."""
    log_kb: int = _LIMITS.log_kb
    """How much of a bot's output is kept."""
    referee: str | None = Field(None, min_length=1)
    """A program that plays each game between the bots and prints the result."""
    referee_seats: int = Field(2, ge=2, le=64)
    """How many bots the referee seats."""
    referee_time: float = Field(600, gt=0, le=1e6)
    """Seconds for the referee to play one game."""

    def bot_limits(self, has_game_clock: bool = False) -> BotLimits:
        is_timed = self.clock and (self.move_time_given or not has_game_clock)
        clocks = {"move_seconds": self.move_time if is_timed else None, "start_seconds": self.start_time}
        caps = self.model_dump(include={"output_mb", "log_kb", *_CAPS})
        isolate = self.isolate if self.isolate or self.trusted else None
        return validate(BotLimits, clocks | caps | {"isolate": isolate}, "bots", "option")


def make_plan(
    given: Mapping[str, Any],
    stored: Mapping[str, Any],
    directory: Path | None,
    entrants: Sequence[Entrant] = (),
) -> EventPlan:
    """Merge the given options over the stored ones. A value of None counts as not given."""
    asked = {key: value for key, value in given.items() if value is not None and value != []}
    if asked.keys() & _LENGTH:
        asked = dict.fromkeys(_LENGTH) | asked
    if "move_time" in asked and not stored:
        asked["move_time_given"] = True
    if "isolate" in asked:
        asked["trusted"] = asked["isolate"] is False
    plan = validate(EventPlan, {**stored, **asked}, asked.get("format", "tournament"), "option")
    for key in _FIXED if stored else ():
        if getattr(plan, key) != (before := stored.get(key, getattr(EventPlan(), key))):
            before = "no such option" if before in (None, []) else before
            raise InputError(
                f"{directory} was started with {key.replace('_', ' ')}: {before}, and cannot go on with "
                f"{getattr(plan, key)}. Leave the option out, or choose a new directory"
            )
    _refuse_unused_options(plan, asked, entrants)
    return plan


def _refuse_unused_options(plan: EventPlan, asked: Mapping[str, Any], entrants: Sequence[Entrant]) -> None:
    bots = [bot for entrant in entrants or () if (bot := entrant.bot)]
    has_caps = any(bot.command.startswith("docker:") or (bot.is_foreign and not plan.trusted) for bot in bots)
    refereed = "with --referee, which runs the game itself"
    if plan.referee and asked.get("clock") is False:
        raise InputError(f"--no-clock does nothing {refereed}")
    unused = [
        (plan.referee, ("move_time", "start_time", "opening_moves", "openings"), refereed),
        (plan.referee, (*_PER_PLAYER, *_ADJUDICATION), refereed),
        (not plan.openings, ("in_order",), "without --openings"),
        (plan.resign_score is None, ("resign_moves",), "without --resign-score"),
        (plan.draw_score is None, ("draw_moves", "draw_after"), "without --draw-score"),
        (not plan.referee, ("referee_seats", "referee_time"), "without --referee"),
        (not plan.clock, ("move_time", "tc"), "with --no-clock"),
        (
            not (plan.isolate or has_caps),
            _CAPS,
            "without --isolate, a sandboxed folder or archive, or docker:",
        ),
    ]
    for applies, options, when in unused:
        if applies and (option := next((option for option in options if option in asked), None)):
            raise InputError(f"--{option.replace('_', '-')} does nothing {when}")
