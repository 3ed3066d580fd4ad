"""The settings of DQN, DDPG, TD3 and SAC. `presets.py` fits many of them to the game."""

from pydantic import Field

from sparring.algorithms.policy_gradient.settings import RolloutRun
from sparring.algorithms.settings import LearnSettings


class ReplaySettings(LearnSettings):
    """The `[learn]` settings that all four algorithms have."""

    batch: int = Field(128, ge=1, le=1 << 20)
    """Each gradient step draws this many transitions from the replay buffer."""
    learning_rate: float = Field(0.003, gt=0)
    """This is the learning rate at the start, and it falls to zero at the end of the budget."""
    decay_power: float = Field(1, ge=0)
    """The rate follows the unused share of the budget to this power: 1 is linear, and 0 is constant."""
    max_gradient_norm: float = Field(10, gt=0)
    """A gradient that is longer than this is scaled down to it."""
    window: int = Field(1_000_000, ge=1, le=1 << 40)
    """Each role's replay buffer keeps this many of the latest transitions."""
    warmup: int = Field(1000, ge=0)
    """A role gathers this many transitions before its first update, at random unless there is `--from`."""
    sample_reuse: float = Field(16, gt=0, le=100_000)
    """Each transition is drawn this often on average, so an update follows every `batch / sample_reuse`."""
    n_step: int = Field(3, ge=1, le=1000)
    """A target sums the rewards of up to this many decisions before it bootstraps from the target network."""
    target_rate: float = Field(0.02, gt=0, le=1)
    """After each of its updates, a network pulls its target network this share of the way towards it: τ."""
    noise_correlation: float = Field(0.8, ge=0, lt=1)
    """Exploration noise has this correlation from one decision to the next, except in turn-based games."""
    reward_weights: dict[str, float] = Field(default_factory=dict)
    """Reward terms are summed with these weights, as in `learn.reward_weights.outcome=2`, or else with 1."""
    shaping_share: float | None = Field(None, ge=0)
    """The game's shaping terms fade out over this share of the budget: by default 0.5, or 0 with `--from`."""
    decision_cost: float | None = Field(None, ge=0)
    """This is taken off the first reward term at each decision; by default it is what the game declares."""
    temperature: float | None = Field(None, ge=0, le=100)
    """Saved agents play at this temperature, which is 0 unless SAC's discrete choices could be exploited."""


class DQNSettings(ReplaySettings):
    weight_decay: float = Field(0.1, ge=0)
    """Each update shrinks the weights by this times the learning rate, as in AdamW."""
    target_rate: float = Field(0.1, gt=0, le=1)
    """After each of its updates, a network pulls its target network this share of the way towards it: τ."""
    noise_correlation: float = Field(0, ge=0, lt=1)
    """Exploration noise has this correlation from one decision to the next, except in turn-based games."""
    double: bool = True
    """The online network picks the next action and the target network values it, as in double DQN."""
    epsilon: float = Field(1, ge=0, le=1)
    """At the start, the actors play a random legal action with this probability."""
    final_epsilon: float = Field(0.05, ge=0, le=1)
    """The probability of a random action falls linearly to this, and then stays there."""
    exploration_share: float = Field(0.2, gt=0, le=1)
    """The probability of a random action reaches `final_epsilon` after this share of the budget."""


class ActorCriticSettings(ReplaySettings):
    critics: int = Field(2, ge=1, le=32)
    """This many Q networks are trained, and a target takes the lowest of their estimates."""
    policy_delay: int = Field(2, ge=1, le=1000)
    """The policy is updated once for this many updates of the critics."""
    value_warmup: int = Field(0, ge=0)
    """This many updates train only the critics at first; with `--from` the default is 500."""


class TD3Settings(ActorCriticSettings):
    action_noise: float = Field(0.3, ge=0, le=10)
    """The actors add Gaussian noise with this standard deviation to actions, which run from −1 to 1."""
    target_noise: float = Field(0.2, ge=0, le=10)
    """The next action in a target gets Gaussian noise with this standard deviation."""
    target_noise_clip: float = Field(0.5, ge=0)
    """The noise on that next action is clipped at plus and minus this."""
    saturation_weight: float = Field(0.001, ge=0)
    """The square of an action before tanh is penalised with this weight, so that tanh does not saturate."""


class DDPGSettings(TD3Settings):
    """DDPG is TD3 without its three additions."""

    critics: int = Field(1, ge=1, le=32)
    """This many Q networks are trained, and a target takes the lowest of their estimates."""
    policy_delay: int = Field(1, ge=1, le=1000)
    """The policy is updated once for this many updates of the critics."""
    target_noise: float = Field(0, ge=0, le=10)
    """The next action in a target gets Gaussian noise with this standard deviation."""


class SACSettings(ActorCriticSettings):
    entropy_weight: float = Field(0.02, gt=0)
    """The entropy of continuous actions starts with this weight, α; returns are scaled to about 2."""
    discrete_entropy_weight: float = Field(0.3, gt=0)
    """The entropy of discrete heads starts with this weight, which keeps them from settling too soon."""
    tune_entropy: bool = True
    """The entropy weights are learned, so that the policy's entropy meets its targets."""
    target_entropy: float = Field(-1, le=0.69)
    """Continuous actions aim at this entropy for each dimension; a uniform action has 0.69."""
    target_entropy_share: float = Field(0.3, ge=0, lt=1)
    """Discrete heads aim at this share of the entropy of a uniform choice among the legal ones."""


class ReplayRun(RolloutRun):
    learn: ReplaySettings = ReplaySettings()


class DQNRun(ReplayRun):
    learn: DQNSettings = DQNSettings()


class TD3Run(ReplayRun):
    learn: TD3Settings = TD3Settings()


class DDPGRun(TD3Run):
    learn: DDPGSettings = DDPGSettings()


class SACRun(ReplayRun):
    learn: SACSettings = SACSettings()
