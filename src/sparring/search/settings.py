"""The settings of tree search."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sparring.formats.settings import Settings, validate

MAX_SIMS = 1_000_000


class SearchSettings(Settings):
    sims: int = Field(800, ge=0, le=MAX_SIMS)
    """The number of simulations for each move. With 0, the network plays without search."""
    seconds: float | None = Field(None, ge=0.001, le=1e6)
    """For an agent in play, the time for each move. It takes the place of `sims`, unless both are given."""
    cores: int | None = Field(None, ge=1)
    """For an agent in play, the most cores that one game's search uses. By default it uses all."""
    method: Literal["puct", "gumbel"] = "puct"
    """How simulations are divided among the moves: `puct` as in AlphaZero, or `gumbel` as in Gumbel
    AlphaZero, which improves on the network even with very few simulations."""
    prior_temperature: float = Field(2.0, ge=0.01, le=100)
    """A value above 1 flattens the network's priors, so that a long search also tries unlikely moves."""
    cpuct: float = Field(0.8, ge=0, le=1000)
    """For PUCT, the exploration constant: the weight of the prior against the values found by search."""
    first_play_urgency: float = Field(0.05, ge=0, le=1000)
    """For PUCT, an untried move is assumed to be worth this much less than its position (FPU reduction)."""
    noise_share: float = Field(0.25, ge=0, le=1)
    """For PUCT in self-play, the fraction of the root's prior that is Dirichlet noise."""
    dirichlet_alpha: float | None = Field(None, ge=0.01, le=1000)
    """For PUCT in self-play, the concentration of the Dirichlet noise. A smaller value puts the noise on
    fewer moves. By default it is 10 divided by the number of legal moves."""
    considered: int = Field(16, ge=1, le=1024)
    """For Gumbel search, the largest number of root moves that sequential halving starts from."""
    value_scale: float = Field(0.1, gt=0, le=100)
    """For Gumbel search, the weight of the values that search has found against the prior."""
    value_floor: float = Field(0.2, ge=0.001)
    """Gumbel search divides values by their range, or by this if it is larger, so as not to magnify noise."""
    margin_weight: float = Field(0.0, ge=0, le=1)
    """In a game with a `margin` target, this share of a finished game's value is the margin, and the rest is
    the outcome. So moves still differ in worth when the winner is no longer in doubt."""
    return_scale: float | None = Field(None, gt=0, le=1e30)
    """In a scored game of one team, the size of a modest return. A network can tell returns of up to 70 times
    this apart. The default comes from random play."""
    proofs: bool = True
    """Prove wins, draws and losses, with their distance, from the terminal states in the tree."""
    reuse: bool = True
    """Keep the subtree of the move that is played, for the next search."""
    cache: bool = True
    """Evaluate each position only once for the same weights."""
    leaves: int | None = Field(None, ge=1, le=1024)
    """How many leaves of one tree are evaluated in one batch. The default is higher with few games."""

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if self.seconds and self.method == "gumbel":
            raise ValueError(
                "Gumbel search plans a fixed number of simulations, so 'seconds' needs method=puct"
            )
        return self


def changed_search(stored: Mapping[str, Any], changes: Mapping[str, Any], where: str) -> SearchSettings:
    """Lay an agent's options over its settings. A limit of one kind lifts the stored limit of the other."""
    lifted = {"sims": MAX_SIMS} if "seconds" in changes else {"seconds": None} if "sims" in changes else {}
    return validate(SearchSettings, {**stored, **lifted, **changes}, where, "option")
