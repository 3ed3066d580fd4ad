"""A league's settings and presets.

A preset names the learners, and the rules by which the mains draw rivals.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from sparring.errors import unknown
from sparring.formats.settings import Settings
from sparring.store.records import MAIN

EVOLUTIONARY, ADAPTIVE = "evolutionary_exploiter", "adaptive_exploiter"
ROLES = (MAIN, "main_exploiter", "league_exploiter", "nemesis", "survivor", EVOLUTIONARY, ADAPTIVE)
SHARES = (
    "self",
    "past",
    "opponents",
    "uniform",
    "newest",
    "pfsp",
    "elo",
    "win_rate",
    "nash",
    "forgotten",
    "peers",
    "rule",
)
# These rules give every snapshot some games, and every opponent.
WHOLE_POOL_RULES = {"uniform", "pfsp", "elo", "win_rate", "rule"}
MOST_LEARNERS = 64


class LeaguePreset(NamedTuple):
    shares: dict[str, float]
    roles: Mapping[str, int] = {}


PRESETS = {
    "self": LeaguePreset({}),
    "fixed": LeaguePreset({"opponents": 1}),
    "uniform": LeaguePreset({"uniform": 1}),
    "pfsp": LeaguePreset({"pfsp": 1}),
    "elo": LeaguePreset({"elo": 1}),
    "win_rate": LeaguePreset({"win_rate": 1}),
    "psro": LeaguePreset({"nash": 0.6, "uniform": 0.2, "newest": 0.2}),
    "alphastar": LeaguePreset(
        {"self": 0.35, "pfsp": 0.5, "forgotten": 0.15}, {"main_exploiter": 1, "league_exploiter": 1}
    ),
    "nemesis": LeaguePreset({"self": 0.3, "past": 0.3, "peers": 0.4}, {"nemesis": 1}),
    "pbt": LeaguePreset({"peers": 0.8, "uniform": 0.2}, {MAIN: 8}),
}


class LeagueSettings(Settings):
    preset: str = "self"
    """[A preset](leagues.md), or a `.py` file with your own rule. It is `fixed` if there are `opponents`."""
    opponents: list[str] = Field([], max_length=64)
    """AGENTs to train against, bots included. `fixed` plays only these. Others draw them like snapshots."""
    isolate: bool | None = None
    """Whether opponents that are bots run in [the sandbox](bots.md#isolation). By default, archives do."""
    roles: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """How many learners have [each role](leagues.md#roles). A role left out is as the preset says."""
    shares: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """The share of a main's games for each [rule](leagues.md#rules), replacing the preset's. The sum is 1."""
    past_share: float = Field(0.2, ge=0, le=1)
    """For the `self` preset, the share of games against past weights. It is 0 for AlphaZero."""
    past_window: int = Field(16, ge=1, le=1000)
    """For the `past` rule, how many of the newest past weights are kept to draw from."""
    past_growth: float = Field(0.1, ge=0)
    """For the `past` rule, weights join the window each time the run's steps have grown by this fraction."""
    past_temperature: float = Field(1, ge=1, le=100)
    """For the `past` rule, weights play at temperatures from 1 to this, so that some make mistakes."""
    past_lapses: float = Field(0, ge=0, le=1)
    """For the `past` rule, the chance that an action sticks for up to 8 more decisions, in real time."""
    pfsp: Literal["hard", "linear", "even"] = "hard"
    """The weight of a rival against which the learner scores w: (1 − w)², 1 − w, or w(1 − w)."""
    elo: Literal["gap", "gaussian"] = "gap"
    """The weight of a rival: min(1, (35 / Elo gap)²), or a Gaussian on the expected score, with σ = 1/6."""
    win_rate: float = Field(0.5, gt=0, lt=1)
    """For the `win_rate` rule, the score that the learner should get. A draw is half a win."""
    decay: float = Field(0.99, gt=0, lt=1)
    """The factor by which a learner's results against a rival decay with each new game between them."""
    pool: int = Field(64, ge=2, le=100_000)
    """The most snapshots to draw from. Beyond this, some are pruned. It is 32 for `psro`."""
    freeze: Literal["schedule", "dominant"] = "schedule"
    """With `dominant`, a main is saved only once it scores above `threshold` against each of the pool."""
    snapshot_rounds: int = Field(8, ge=1)
    """The fewest rounds of a learner between two of its snapshots."""
    snapshot_growth: float = Field(0.03, ge=0)
    """The gap between a learner's snapshots grows to this fraction of its rounds so far."""
    evaluation_share: float = Field(0.1, ge=0, le=10)
    """Steps played between snapshots, for each training step. It is 0.5 for `psro` and 0.02 for `nemesis`."""
    threshold: float = Field(0.7, ge=0.5, le=1)
    """The score above which an exploiter has succeeded, and one main may replace another."""
    ready_rounds: int = Field(16, ge=1)
    """The rounds after a start, a reset or a replacement in which a learner is not judged."""
    exploiter_rounds: int = Field(128, ge=1)
    """How many of its own rounds an exploiter gets to succeed before it times out."""
    mutate: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """For `pbt`, [a range](leagues.md#population-based-training) for each setting that mutates."""
    mutation_size: float = Field(0.25, gt=0, le=1)
    """For `pbt`, the largest change in one mutation, as a fraction of the range."""

    @property
    def rule_file(self) -> str | None:
        return None if self.preset in PRESETS else self.preset

    @property
    def main_shares(self) -> dict[str, float]:
        plain = {"self": 1 - self.past_share, "past": self.past_share}
        shares = self.shares or ({"rule": 1} if self.rule_file else PRESETS[self.preset].shares) or plain
        return {rule: share for rule, share in shares.items() if share}

    @property
    def learners(self) -> list[str]:
        """The learners' names, with the mains first."""
        counts = {MAIN: 1, **({} if self.rule_file else PRESETS[self.preset].roles), **self.roles}
        return [
            f"{role}-{number + 1}" if number else role
            for role in ROLES
            for number in range(min(counts.get(role, 0), MOST_LEARNERS + 1))
        ]

    @property
    def has_pool(self) -> bool:
        """Whether the learners save snapshots to play against."""
        return len(self.learners) > 1 or bool(self.main_shares.keys() - {"self", "past", "opponents"})

    @field_validator("preset")
    @classmethod
    def _known_preset(cls, preset: str) -> str:
        if preset.lower().endswith(".py"):
            return preset
        if (name := preset.strip().lower()) not in PRESETS:
            raise ValueError(str(unknown("preset", preset, PRESETS)))
        return name

    @field_validator("opponents", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] * bool(value) if isinstance(value, str) else value

    @field_validator("roles", "shares", "mutate", mode="before")
    @classmethod
    def _nothing_is_an_empty_table(cls, value: Any) -> Any:
        """Accept an empty value, so that `--set league.shares=` clears what an earlier call set."""
        return {} if value == "" else value

    @field_validator("mutate", mode="before")
    @classmethod
    def _dotted_ranges(cls, value: Any) -> Any:
        return dict(_ranges(value)) if isinstance(value, Mapping) else value

    @model_validator(mode="before")
    @classmethod
    def _opponents_are_fixed(cls, values: Any) -> Any:
        return (
            {"preset": "fixed"} | values if isinstance(values, dict) and values.get("opponents") else values
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, given, known in (("role", self.roles, ROLES), ("rule", self.shares, SHARES)):
            for name in given.keys() - known:
                raise ValueError(str(unknown(kind, name, known)))
        if self.shares and not math.isclose(total := sum(self.shares.values()), 1, abs_tol=0.002):
            raise ValueError(f"the shares add up to {total:g}, not 1. Give all of them, not only the changed")
        if MAIN not in self.learners or len(self.learners) > MOST_LEARNERS:
            raise ValueError(f"a league has at least one main, and at most {MOST_LEARNERS} learners")
        if "opponents" in self.main_shares and not self.opponents:
            needer = "the `opponents` share" if self.shares else "the `fixed` preset"
            raise ValueError(f"{needer} needs at least one --opponent")
        if self.freeze == "dominant" and not self.main_shares.keys() & WHOLE_POOL_RULES:
            raise ValueError("freeze=dominant needs a league whose mains meet the whole pool, such as `pfsp`")
        if self.opponents and not self.main_shares.keys() & {"past", "opponents", *WHOLE_POOL_RULES}:
            raise ValueError("none of these shares would ever draw an opponent. Give `opponents` a share")
        if ("rule" in self.main_shares) != bool(self.rule_file):
            raise ValueError("the `rule` share and a rule's file, --league FILE.py, need each other")
        if "nash" in self.main_shares and not self.evaluation_share:
            raise ValueError(
                "the Nash mixture is found from evaluation games, so evaluation_share cannot be 0"
            )
        if self.mutate and self.preset != "pbt":
            raise ValueError(f"only `pbt` mutates settings, and the preset is `{self.preset}`")
        return self


def _ranges(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key with its range. Keys arrive as nested tables, and ranges may arrive as text."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _ranges(value, f"{prefix}{key}.")
            continue
        ends = re.split(r"\s*(?:,|\.\.)\s*", value.strip("[]() ")) if isinstance(value, str) else value
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise ValueError(f"'{prefix}{key}' needs a range, LOW,HIGH, and has {value!r:.60}")
        yield prefix + key, ends
