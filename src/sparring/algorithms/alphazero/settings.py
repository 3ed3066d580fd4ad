"""The settings of AlphaZero. Those of its search are in `search/settings.py`."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from sparring.algorithms.settings import ActorSettings, LearnSettings, SelfPlayRun
from sparring.league.settings import LeagueSettings
from sparring.search.settings import SearchSettings

SELF_PLAY_SEARCH = {"method": "gumbel", "sims": 16, "prior_temperature": 1.3}
# Search already finds the replies that past weights would offer, so every game is against the present ones.
SEARCH_LEAGUE = {"past_share": 0}
OFF_POLICY_SHARE = 0.3


class SelfPlaySettings(ActorSettings):
    games: int = Field(1024, ge=1, le=65536)
    """The most games that a core plays side by side. The default is lower for slow games and networks."""
    round_moves: int = Field(8, ge=1, le=1000)
    """The number of moves that each game makes in a round. A value target looks at least this far ahead."""
    lookahead: int = Field(0, ge=0, le=100_000)
    """With more than 0, a position is trained on only once its game has ended, or gone on for this many
    moves. The default for a long game, or one with targets, is up to twice the length of a random game."""
    opening_moves: int = Field(20, ge=0)
    """Each game has an opening of up to this many moves. The default follows the length of a random game."""
    random_share: float = Field(0.5, ge=0, le=1)
    """This share of an opening's moves is random, to show the network what good play never reaches."""
    value_lambda: float = Field(0.9, ge=0, le=1)
    """The λ of TD(λ): a value target's weight on later searches and the outcome, against its own search."""
    off_policy_share: float = Field(OFF_POLICY_SHARE, ge=0, le=1)
    """A move that its search rates below this share of the favourite says little about best play, so what
    follows it does not count in value targets. In a long game that would cut every position off from the
    result, so there the default is 0."""
    full_share: float = Field(1.0, ge=0.01, le=1)
    """Playout cap randomisation: only this share of moves gets the full search, and is trained on."""
    decided_value: float = Field(1.0, gt=0, le=1)
    """A game counts as decided while the size of the last search's value is above this."""
    decided_share: float = Field(0.25, ge=0.01, le=1)
    """In a decided game, `full_share` is multiplied by this, so that little time goes on playing it out."""
    quick_sims: int = Field(4, ge=1)
    """The simulations for the other moves, up to `search.sims`."""
    retry_share: float = Field(0.0, ge=0, le=1)
    """Game forking: this share of the games with a clear mistake restarts there, with another move."""
    novelty: float = Field(0.0, ge=0, le=100)
    """A count-based bonus for a move that is seldom made in its position. Above 1, it can outweigh search."""


class AlphaZeroLearnSettings(LearnSettings):
    discount: float = Field(0.98, gt=0, le=1)
    """What a result one move later is worth, so that fast wins are better. It follows the game's length."""
    batch: int = Field(2048, ge=1, le=65536)
    """The number of positions in one gradient step."""
    sample_reuse: float = Field(4.0, gt=0, le=1000)
    """The number of positions that are trained on for each one that is played."""
    learning_rate: float = Field(0.01, gt=0)
    """The peak rate. It is reached after a short warm-up, and falls linearly to zero at the budget's end."""
    cycle_updates: int = Field(0, ge=0)
    """With more than 0, the rate also cycles from a tenth of that line up and back, in this many updates."""
    weight_decay: float = Field(0.05, ge=0)
    """Each update shrinks the weights by this times the learning rate, as in AdamW."""
    max_gradient_norm: float = Field(2.0, gt=0)
    """A gradient that is longer than this is scaled down to it."""
    value_weight: float = Field(2.0, ge=0)
    """The weight of the value loss against the policy loss."""
    target_weight: float = Field(0.0, ge=0)
    """The weight of the loss on a game's own end-of-game targets, such as who owns each cell. Only training
    uses them. It is above 0 by default if the game has any, and cannot change to or from 0 on resuming."""
    reply_head: bool = False
    """Also predict the search policy of the other team's reply. Only training uses this head."""
    moves_left_head: bool = False
    """Also predict how many moves the game has left, up to 8. Only training uses this head."""
    auxiliary_weight: float = Field(0.25, ge=0)
    """The weight of those two heads' losses against the policy loss."""
    window: int = Field(1_000_000, ge=1)
    """The replay buffer holds at most this many positions. The default keeps it within 256 MB."""
    window_share: float = Field(0.2, gt=0, le=1)
    """The replay buffer grows: it holds this share of all the positions so far, up to its limit."""
    merge_duplicates: bool = True
    """Keep a position that comes up again only once, with its targets averaged."""
    symmetries: bool = True
    """Transform each sampled position by one of the game's declared symmetries, drawn at random."""


class AlphaZeroRun(SelfPlayRun):
    league: LeagueSettings = LeagueSettings.model_validate(SEARCH_LEAGUE)
    search: SearchSettings = SearchSettings.model_validate(SELF_PLAY_SEARCH)
    self_play: SelfPlaySettings = SelfPlaySettings()
    learn: AlphaZeroLearnSettings = AlphaZeroLearnSettings()

    @model_validator(mode="before")
    @classmethod
    def _self_play_defaults(cls, values: Any) -> Any:
        """A group that is given in part keeps these defaults for the rest."""
        if not isinstance(values, Mapping):
            return values
        groups: dict[str, Mapping[str, Any]] = {"search": SELF_PLAY_SEARCH, "league": SEARCH_LEAGUE}
        given = {name: values.get(name, {}) for name in groups}
        return {**values} | {
            name: {**groups[name], **group} for name, group in given.items() if isinstance(group, Mapping)
        }

    @model_validator(mode="after")
    def _searches(self) -> Self:
        if self.search.sims < 2:
            raise ValueError("search.sims is at least 2: self-play learns from what search finds")
        if self.search.seconds or self.search.cores:
            raise ValueError("search.seconds and search.cores are for play, as in RUN:seconds=0.1")
        if self.network.memory != "none":
            raise ValueError("alphazero takes no network.memory, as search sees all. ppo and vtrace do")
        return self
