"""The settings of PPO and V-trace. `presets.py` fits many of them to the game."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sparring.algorithms.settings import ActorSettings, LearnSettings, SelfPlayRun
from sparring.games.spec import Spec


class RolloutSettings(ActorSettings):
    frame_skip: int = Field(1, ge=1, le=1000)
    """Each action is held this many steps, while it stays legal. It suits simultaneous and one-seat games."""


class RolloutRun(SelfPlayRun):
    self_play: RolloutSettings = RolloutSettings()


class PolicyLearnSettings(LearnSettings):
    trace_decay: float = Field(0.9, ge=0, le=1)
    """The λ of GAE or V-trace, which weighs later rewards against the value head's estimate."""
    batch: int = Field(2048, ge=1, le=1 << 20)
    """The number of decisions in one gradient step."""
    epochs: int = Field(1, ge=1, le=100)
    """The number of passes over each round's decisions."""
    optimiser: Literal["adam", "muon"] = "muon"
    """Muon costs a little more for each update than AdamW, and learns more from it."""
    learning_rate: float = Field(0.01, gt=0)
    """The learning rate at the start. It falls to zero at the end of the budget."""
    decay_power: float = Field(1, ge=0)
    """The rate follows the unused share of the budget to this power: 1 is linear, and 0 is constant."""
    largest_kl: float | None = Field(None, gt=0)
    """The learning rate is held down so that the metric `kl` averages no more than this."""
    averaged_share: float = Field(0, ge=0, le=1)
    """Over this last share of the budget, saved agents have the running mean of the weights."""
    clip: float = Field(0.2, gt=0)
    """PPO's ε: the objective ignores changes in an action's probability ratio beyond 1 ± this."""
    largest_ratio: float = Field(1, gt=0)
    """V-trace clips its importance weights, both ρ and c, at this."""
    upgo_weight: float = Field(0, ge=0)
    """V-trace adds UPGO with this weight. UPGO follows rewards only while actions beat expectation."""
    entropy_weight: float = Field(0.03, ge=0)
    """The weight of the entropy bonus at the start. Advantages have a standard deviation of 1."""
    final_entropy_weight: float | None = Field(None, ge=0)
    """The entropy weight falls quadratically to this at the end. The default is a fifth of the first."""
    barrier_share: float = Field(0, ge=0)
    """A bonus on the mean log-probability of the legal choices gets this share of the entropy weight."""
    rare_actions: float = Field(0, ge=0, le=1)
    """A choice's gradient is divided by its probability, to this power."""
    rare_observations: float = Field(0, ge=0, le=1)
    """A decision's gradient is divided by how often its observation came up in the round, to this power."""
    kept_share: float = Field(1, gt=0, le=1)
    """Only about this share of the decisions is learned from, drawn by the size of their advantages.

    V-trace and recurrent networks need whole sequences, so they keep all."""
    value_weight: float = Field(0.5, ge=0)
    """The weight of the value loss against the policy loss."""
    value_warmup: int = Field(0, ge=0)
    """This many first updates train only the value head. The default is 100 after imitation."""
    normalise_values: bool = True
    """Keep each reward term's value head in units of its returns' standard deviation, as PopArt does."""
    reward_weights: dict[str, float] = Field(default_factory=dict)
    """The weight of each reward term, as in `learn.reward_weights.outcome=2`. Other terms have weight 1."""
    shaping_share: float | None = Field(None, ge=0)
    """The game's shaping terms fade out over this share of the budget: by default 0.5, or 0 with `--from`."""
    symmetries: bool = False
    """Tie a new MLP's weights, so that it plays alike in the positions that the game declares symmetric."""
    loss_aversion: float = Field(1, ge=0)
    """A negative outcome is multiplied by this. At 0 only wins pay, so a draw is as bad as a loss.

    In a game with no `outcome` term, it applies to every negative reward."""
    decision_cost: float | None = Field(None, ge=0)
    """Each decision loses this much from the first reward term. The default is what the game declares."""
    critic: Literal["shared", "all_seeing"] = "shared"
    """`all_seeing` adds a centralised critic, which sees every seat's observation and the game's state."""
    kl_weight: float = Field(0, ge=0)
    """The weight of a KL term towards the teacher, or else towards a slowly moving copy of the learner."""
    final_kl_weight: float | None = Field(None, ge=0)
    """The KL weight moves linearly to this at the end of the budget. By default it stays the same."""
    teacher: str | None = None
    """A saved agent or a run of the same game. With one, `kl_weight` is 0.5 by default."""
    reference_rate: float = Field(0.01, gt=0, le=1)
    """Each round, the moving copy goes this share of the way to the learner. It falls as the rate does."""
    sequence: int = Field(32, ge=1, le=4096)
    """A recurrent network's gradient, or a V-trace target, runs through at most this many decisions."""
    temperature: float | None = Field(None, ge=0, le=100)
    """The saved agent's temperature. The default is 1 where others could exploit a habit, and else 0."""
    burn_in: int = Field(4, ge=0)
    """This many earlier decisions, up to `sequence`, are replayed to refresh a stored recurrent state."""

    @model_validator(mode="before")
    @classmethod
    def _teacher_gets_a_weight(cls, values: Any) -> Any:
        """This also replaces the 0 in the stored settings of a run that had no teacher."""
        if isinstance(values, dict) and values.get("teacher") and not values.get("final_kl_weight"):
            return values | {"kl_weight": values.get("kl_weight") or 0.5}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.teacher and not (self.kl_weight or self.final_kl_weight):
            raise ValueError("a teacher needs a kl_weight above 0")
        return self

    def decision_cost_in(self, spec: Spec) -> float:
        return spec.decision_cost if self.decision_cost is None else self.decision_cost

    def entropy_weight_at(self, progress: float) -> float:
        final = self.entropy_weight / 5 if self.final_entropy_weight is None else self.final_entropy_weight
        return final + (1 - progress) ** 2 * (self.entropy_weight - final)

    def kl_weight_at(self, progress: float) -> float:
        final = self.kl_weight if self.final_kl_weight is None else self.final_kl_weight
        return self.kl_weight + progress * (final - self.kl_weight)


class PolicyRun(RolloutRun):
    learn: PolicyLearnSettings = PolicyLearnSettings()
