"""The settings that every run has. Each algorithm extends `TrainSettings` with groups of its own."""

from pydantic import Field, field_validator

from sparring.formats.settings import Settings
from sparring.league.settings import LeagueSettings
from sparring.nets.settings import Device, NetworkSettings, Precision

DEFAULT_MINUTES = 5.0
SURVIVOR = "survivor"
"""The league role that is paid for lasting, in place of the game's rewards."""
AUTO_PRESET, NO_PRESET = "auto", "none"


class LearnSettings(Settings):
    """The `[learn]` settings that every algorithm has."""

    discount: float = Field(0.99, gt=0, le=1)
    """What a reward one step later is worth: γ. In a turn-based game, a step is a turn of the seat's own."""
    batch: int = Field(512, ge=1, le=1 << 20)
    """The number of decisions in one gradient step."""
    learning_rate: float = Field(0.001, gt=0)
    """The learning rate at the start. It falls linearly to zero at the end of the budget."""
    weight_decay: float = Field(0, ge=0)
    """Each update shrinks the weights by this times the learning rate, as in AdamW."""
    max_gradient_norm: float = Field(1.0, gt=0)
    """A gradient that is longer than this is scaled down to it."""


class ActorSettings(Settings):
    """The `[self_play]` settings that every algorithm which plays games has."""

    games: int = Field(512, ge=1, le=65536)
    """The number of games that each core plays side by side. The default is lower for slow games."""
    round_moves: int = Field(32, ge=1, le=4096)
    """The number of steps that each game makes in a round, before the learner updates the weights."""
    overlap: bool | None = None
    """Whether a slow game plays its next round while the learner updates. It helps if steps mostly wait."""


class EvaluationSettings(Settings):
    seconds: float = Field(10, gt=0)
    """The least time between evaluations, each of which saves an agent. It grows with the run's age."""
    games: int = Field(64, ge=0, le=100_000)
    """The games against each of `random`, a baseline and the previous agent. Long games get fewer."""
    sims: int = Field(0, ge=0, le=100_000)
    """The simulations for each move in these games. With 0, they measure the network alone."""


class ClusterSettings(Settings):
    learners: int = Field(1, ge=1, le=256)
    """The number of processes that share each update on a cluster. They are spread over the nodes."""
    learner_cores: int | None = Field(None, ge=1, le=1024)
    """Each learner's threads. The default is its share of its node's cores (AlphaZero: half), up to 8."""
    inference_servers: int = Field(0, ge=0, le=256)
    """Processes that run the networks for all the actors. With none, each actor runs its own on its core."""
    gpu_share: float = Field(1, gt=0, le=1)
    """The share of a GPU that each learner and each inference server takes, where they use GPUs."""
    round_parts: int | None = Field(None, ge=1, le=100_000)
    """The number of rollouts in a round. The default is one for each actor, and never fewer than at first."""
    max_age: int = Field(3, ge=0, le=1000)
    """Experience is dropped if its weights are more rounds old. With 0, actors wait while learners work."""


class Prices(Settings):
    core_hour: float = Field(0.04, ge=0)
    """What a core costs for an hour, in your currency. It is used for `usage/cost` only."""
    gpu_hour: float = Field(1.0, ge=0)
    """What a GPU costs for an hour. A node that joined a cluster with a `--price` is charged at that."""


class TrainSettings(Settings):
    game: str
    """The GAME to learn. In a settings file, paths are relative to that file."""
    algo: str
    """A built-in algorithm, or a `.py` file with your own. The default is AlphaZero or PPO."""
    preset: str = AUTO_PRESET
    """The name of a [preset](presets.md). `auto` takes those that suit the game, and `none` takes none."""
    start_from: str | None = None
    """A saved agent or a run to start from, as `--from` gives it. Its weights are copied where they fit."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The same seed and `steps` give the same run on one machine."""
    minutes: float | None = Field(None, gt=0, le=1e9)
    """The wall time for this call, all work included. The default is 5, unless `steps` is given."""
    steps: int | None = Field(None, gt=0, lt=2**63)
    """Stop once the run has made this many steps in all."""
    cores: int | None = Field(None, ge=1, le=100_000)
    """How many cores to use; all by default. On a cluster this caps the actors, and guides an autoscaler."""
    device: Device = "auto"
    """Where the network runs. `auto` takes a GPU if it works, and if the network is large enough to gain."""
    precision: Precision = "auto"
    """`auto` takes bf16 where the hardware has it, and else `int16`. With that, a CPU with AVX2 multiplies in
    int16 and keeps all else in fp32. An MLP under PPO or V-trace defaults to it. Otherwise, every algorithm
    but AlphaZero defaults to `fp32`."""
    workers: bool = True
    """Give each core a process of its own. Turn it off to keep a run in one process, as for a debugger."""
    hang_seconds: float = Field(30, gt=0)
    """A game may spend this long in one call. Then its worker is restarted, or a run with none stops."""
    checkpoint_seconds: float = Field(30, gt=0)
    """The time between checkpoints, which is the most learning that a crash can cost."""
    tensorboard: bool = False
    """Also write the metrics to `RUN/tensorboard`."""
    network: NetworkSettings = NetworkSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    cluster: ClusterSettings = ClusterSettings()
    prices: Prices = Prices()
    learn: LearnSettings = LearnSettings()

    @field_validator("preset")
    @classmethod
    def _in_any_case(cls, preset: str) -> str:
        return preset.strip().lower()


class SelfPlayRun(TrainSettings):
    """The settings of a run whose experience comes from games that it plays."""

    league: LeagueSettings = LeagueSettings()
    self_play: ActorSettings = ActorSettings()
