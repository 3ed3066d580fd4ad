"""The defaults of PPO and V-trace, worked out from a game's traits, its budget and its league.

docs/guides/presets.md explains each preset.
"""

from typing import Any

from sparring.algorithms.policy_gradient.equivariance import symmetry_group
from sparring.algorithms.policy_gradient.image_presets import fit_images
from sparring.algorithms.policy_gradient.rollout_algorithm import (
    WITH_BOTS,
    fit_network,
    fit_rounds,
    fit_slots,
    must_mix,
)
from sparring.algorithms.policy_gradient.settings import PolicyLearnSettings
from sparring.algorithms.presets import BOTS_REASON, Defaults, Preset, Situation, fit_cores
from sparring.algorithms.settings import AUTO_PRESET
from sparring.games.spec import OUTCOME_TERM, Spec

FICTITIOUS_SELF_PLAY = Preset("fictitious-self-play", "fictitious self-play (Heinrich et al., 2015)")
OPPONENT_SAMPLING = Preset("opponent-sampling", "self-play with opponent sampling (Bansal et al., 2018)")
MAGNETIC = Preset("magnetic-mirror-descent", "magnetic mirror descent (Sokota et al., 2023)")

# Plain self-play needs damping in a game of hidden information that is shorter than this many random steps.
SHORT_GAME_STEPS = 20
NARROW_WIDTH = 64
SETTLING_CORE_MINUTES, SETTLING_STEPS = 6, 30_000_000
EXPLORING_CORE_MINUTES, EXPLORING_STEPS = 0.1, 1_000_000
# The rate and the entropy bonus that suit a new network would soon undo what was imitated.
MOST_AFTER_IMITATION = {
    "learn.learning_rate": 0.001,
    "learn.entropy_weight": 0.003,
    "learn.final_entropy_weight": 0.0006,
}
WARMUP_UPDATES = 100
POLICY_WITH_BOTS = WITH_BOTS | {"learn.epochs": 4}
# A compiled game with an MLP makes millions of steps a minute, and does better with larger, steadier updates.
LARGE_UPDATES = {"self_play.games": 1024, "self_play.round_moves": 8, "learn.batch": 4096}


def policy_defaults(situation: Situation, defaults: Defaults) -> None:
    game, spec, league = situation.game, situation.game.spec, situation.league
    fit_network(situation, defaults)
    fit_rounds(situation, defaults)
    if defaults.get("network.kind") == "mlp":
        defaults.fit("int16 is quicker, and keeps four digits", {"precision": "int16"})
    if not game.compiled:
        defaults.fit("the game's steps are slow", {"learn.epochs": 4})
    if not spec.decision_cost:
        defaults.fit("the game declares no cost for a decision", {"learn.decision_cost": 0})

    has_fixed_rivals = spec.teams == 1 or (bool(league.opponents) and league.preset == "fixed")
    can_regularise = not has_fixed_rivals and "learn.teacher" not in situation.given
    is_short = needs_damping(spec, situation.survey.length)
    is_long_contest = spec.teams > 1 and not is_short
    _fit_exploration(situation, defaults, can_regularise)
    _fit_heads(spec, defaults)
    _fit_symmetries(situation, defaults, spec.teams == 1 or not league.opponents)
    if is_long_contest and not has_fixed_rivals:
        _fit_stalemates(situation, defaults)
    if is_long_contest and spec.simultaneous and spec.perfect_information:
        reason = "the game is long and hides nothing, so training's noise would cost more than it disguises"
        defaults.fit(reason, {"learn.temperature": 0.25})
    _fictitious_self_play(situation, defaults, is_long_contest, can_regularise)
    _opponent_sampling(situation, defaults, is_long_contest)
    _magnetic_mirror_descent(situation, defaults, is_short and can_regularise)

    fit_images(situation, defaults, is_long_contest and not has_fixed_rivals)
    if situation.has_bots:
        defaults.fit(BOTS_REASON, POLICY_WITH_BOTS)
    fit_slots(situation, defaults)
    if not game.most_slots:
        fit_cores(situation, defaults, defaults.get("learn.batch"), 2)
    if has_fixed_rivals:
        entropy = min(defaults.get("learn.entropy_weight", 1), 0.01)
        values = {"learn.entropy_weight": entropy, "learn.final_entropy_weight": 0}
        defaults.fit("no opponent adapts to the policy, so it need not stay mixed", values)
    if "nash" in league.main_shares and defaults.get("learn.kl_weight"):
        entropies = {"learn.entropy_weight": 0.05, "learn.final_entropy_weight": 0.02}
        plain = {"learn.kl_weight": 0, "learn.averaged_share": 0, "learn.decay_power": 1}
        reason = "the league's Nash mixture settles, so its members do better as sharp best responses"
        defaults.fit(reason, entropies | plain)
    if situation.after_imitation:
        gentler = {key: min(defaults.get(key, most), most) for key, most in MOST_AFTER_IMITATION.items()}
        reason = "the run starts from an imitator, which large updates would undo"
        defaults.fit(reason, gentler | {"learn.value_warmup": WARMUP_UPDATES})


def needs_damping(spec: Spec, length: float) -> bool:
    """In short games of hidden information, plain self-play circles the equilibrium and never settles."""
    return (spec.simultaneous or not spec.perfect_information) and length < SHORT_GAME_STEPS


def _fit_exploration(situation: Situation, defaults: Defaults, suits: bool) -> None:
    """Where nothing is hidden, nothing punishes a predictable policy, and self-play narrows to a few lines.

    A larger entropy bonus keeps the games varied, and a higher rate makes up for the slower sharpening.
    """
    spec, asked = situation.game.spec, situation.asked
    is_plain = asked.preset == AUTO_PRESET and not situation.league.has_pool and not situation.has_bots
    uses_muon = situation.given.get("learn.optimiser", "muon") == "muon"
    has_time = _is_fast(situation, defaults) and situation.lasts(EXPLORING_CORE_MINUTES, EXPLORING_STEPS)
    if suits and is_plain and uses_muon and has_time and not must_mix(spec):
        reason = "the seats take turns and hide nothing, so self-play would narrow to a few lines of play"
        defaults.fit(reason, {"learn.entropy_weight": 0.2, "learn.learning_rate": 0.02})


def _fit_heads(spec: Spec, defaults: Defaults) -> None:
    if (heads := max(len(role.heads) for role in spec.roles.values())) > 1:
        entropy = defaults.get("learn.entropy_weight", PolicyLearnSettings().entropy_weight) / heads
        defaults.fit(
            f"each of the {heads} heads earns an entropy bonus", {"learn.entropy_weight": round(entropy, 4)}
        )


def _fit_symmetries(situation: Situation, defaults: Defaults, has_symmetric_rivals: bool) -> None:
    """A fixed opponent may be weaker on one side, and a policy that is tied could not make use of that."""
    spec = situation.game.spec
    is_mlp = defaults.get("network.kind") in ("mlp", "residual") and not situation.asked.network.file
    is_plain = is_mlp and situation.given.get("network.depth") != 0 and not situation.survey.backgrounds
    if spec.symmetries and is_plain and has_symmetric_rivals and len(symmetry_group(spec)) > 1:
        defaults.fit("the game declares symmetries", {"learn.symmetries": True})


def _fit_stalemates(situation: Situation, defaults: Defaults) -> None:
    """If a loss costs as much as a win pays, a fight between equals gains nothing, and both learn to wait.

    With a cheaper loss, any fair fight is worth having. The barrier keeps risky moves from dying out first.
    """
    spec = situation.game.spec
    only_wins_pay = not spec.scored and {*spec.rewards} - {*spec.shaping} == {OUTCOME_TERM}
    if only_wins_pay and spec.simultaneous and len(spec.roles) == 1 and not _steers(spec):
        reason = "the game is long and only a win pays, so equal teams would learn to avoid each other"
        values: dict[str, Any] = {"learn.loss_aversion": 0.3, "learn.barrier_share": 0.2}
        if _is_fast(situation, defaults):
            values |= {
                "self_play.games": 1024 // len(spec.seats),
                "learn": {"batch": 8192, "learning_rate": 0.004},
            }
        defaults.fit(reason, values)


def _fictitious_self_play(
    situation: Situation, defaults: Defaults, suits: bool, can_regularise: bool
) -> None:
    """A role that always loses has nothing to learn from, unless some of its opponents blunder."""
    game = situation.game
    reason = "the roles differ, so the weaker one needs past opponents that it can beat"
    values: dict[str, Any] = {
        "league": {"past_share": 0.7, "past_temperature": 10, "past_growth": 0.05},
        "learn": {"entropy_weight": 0.06, "final_entropy_weight": 0.03, "learning_rate": 0.007},
        "learn.temperature": 0.4,
    } | ({"learn.batch": 1024} if game.compiled else {})
    # Given time, the weaker role chases the other's latest habit, and its play against anyone else swings.
    # Regularising and averaging make both settle, but they are slow to start.
    can_settle = _is_fast(situation, defaults) and not _steers(game.spec) and not situation.has_bots
    if can_regularise and can_settle and situation.lasts(SETTLING_CORE_MINUTES, SETTLING_STEPS):
        reason += ", and the run is long enough to settle on its average policy"
        values |= {
            "league.past_growth": 0.3,
            "learn.entropy_weight": 0.1,
            "learn.final_entropy_weight": 0.1,
            "learn.kl_weight": 0.2,
            "learn.averaged_share": 0.5,
            "learn.temperature": 0.15,
        }
    defaults.offer(FICTITIOUS_SELF_PLAY, suits and len(game.spec.roles) > 1 and reason, values)


def _opponent_sampling(situation: Situation, defaults: Defaults, suits: bool) -> None:
    """In pure self-play both sides learn to avoid fights. So half the games are against noisy past weights.

    Precise control also needs a short horizon and little noise.
    """
    values: dict[str, Any] = {
        "league": {"past_share": 0.5, "past_temperature": 3, "past_growth": 0.3},
        "learn": {"discount": 0.95, "trace_decay": 0.8, "learning_rate": 0.004, "largest_kl": 0.03},
        "learn.entropy_weight": 0.002,
        "learn.final_entropy_weight": 0.002,
        "learn.weight_decay": 0.05,
        "learn.temperature": 0.25,
    }
    # With many steps the values get good enough to bootstrap from. A sharp policy would have time to overfit
    # to its own habits, so it is kept noisy.
    if _is_fast(situation, defaults):
        values |= LARGE_UPDATES | {"learn.entropy_weight": 0.03, "learn.final_entropy_weight": 0.02}
        values |= {"learn.trace_decay": 0.5, "learn.averaged_share": 0.3}
    reason = "the teams act at once by continuous control, where equal opponents learn to avoid each other"
    defaults.offer(OPPONENT_SAMPLING, suits and _steers(situation.game.spec) and reason, values)


def _magnetic_mirror_descent(situation: Situation, defaults: Defaults, suits: bool) -> None:
    """A falling entropy bonus and a KL term towards a moving copy damp the cycling.

    An opponent can steer into any position, so rare observations and rare actions count for more.
    """
    values: dict[str, Any] = {
        "league.past_share": 0,
        "learn": {"discount": 1, "barrier_share": 0.05, "rare_observations": 0.7, "rare_actions": 0.5},
        "learn.entropy_weight": 0.1,
        "learn.final_entropy_weight": 0.01,
        "learn.kl_weight": 0.2,
    }
    if _is_fast(situation, defaults):
        values |= LARGE_UPDATES | {
            "learn.kept_share": 0.5,
            "learn.batch": 2048,
            "learn.trace_decay": 0.7,
            "learn.learning_rate": 0.008,
            "learn.decay_power": 2,
            "learn.averaged_share": 0.45,
            "learn.entropy_weight": 0.2,
            "learn.final_entropy_weight": 0.02,
            "learn.kl_weight": 0.4,
            "learn.reference_rate": 0.012,
            "learn.rare_observations": 0.4,
        }
        values |= {"network.width": NARROW_WIDTH} if situation.game.spec.feature_count <= NARROW_WIDTH else {}
    reason = "the game is short and hides information, so plain self-play would cycle"
    if "nash" in situation.league.main_shares:
        reason += ". The league's Nash mixture takes the place of the KL term"
    defaults.offer(MAGNETIC, suits and reason, values)


def _is_fast(situation: Situation, defaults: Defaults) -> bool:
    return situation.game.compiled and defaults.get("network.kind") == "mlp"


def _steers(spec: Spec) -> bool:
    return spec.simultaneous and any(role.continuous_width for role in spec.roles.values())
