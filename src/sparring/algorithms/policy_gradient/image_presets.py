"""The defaults of PPO and V-trace for a network that convolves an image."""

from sparring.algorithms.presets import Defaults, Situation
from sparring.nets.bodies import board_shape

# Adam moves each weight by the whole rate, which at Muon's rate would shut most of a deep network's ReLUs.
ADAM_RATE = 0.0005
# Nothing normalises the layers, so over a long run their weights would grow and multiply each other.
WEIGHT_DECAY = 0.1
SLOW_GAME = {"self_play.games": 16, "self_play.round_moves": 64, "learn.batch": 256, "learn.epochs": 3}
# Hiding is far easier to learn than aiming, and two sides that hide have nothing more to learn from.
FIGHTS = {
    "league": {"past_share": 0.7, "past_temperature": 10},
    "learn": {"loss_aversion": 0.8, "discount": 0.97},
}
# Results between equals are mostly luck, so large updates would only make the policy wander.
STEADY_RATE = 0.003
STEADY = {"largest_kl": 0.01, "batch": 512, "trace_decay": 0.95, "averaged_share": 0.3}
FIGHT_TEMPERATURE = 0.4


def fit_images(situation: Situation, defaults: Defaults, has_rivals_that_adapt: bool) -> None:
    """`has_rivals_that_adapt` holds in a long game between teams, unless the opponents are fixed."""
    if defaults.get("network.kind") != "conv" or board_shape(situation.game.spec.observations):
        return
    reason = "the network convolves an image"
    if situation.given.get("learn.optimiser", "muon") == "muon":
        defaults.fit(reason, {"learn.weight_decay": WEIGHT_DECAY})
    else:
        defaults.fit(reason, {"learn.learning_rate": ADAM_RATE})
    if not situation.game.compiled:
        games = min(defaults.get("self_play.games"), SLOW_GAME["self_play.games"])
        reason = "the game's frames are slow to come, so each should serve many small updates"
        defaults.fit(reason, SLOW_GAME | {"self_play.games": games})
    has_cure = any(defaults.get(key) is not None for key in ("league.past_share", "learn.loss_aversion"))
    can_hide = situation.game.spec.simultaneous and not situation.game.spec.perfect_information
    if has_rivals_that_adapt and can_hide and not has_cure:
        defaults.fit(
            "the teams act at once, and would learn to avoid each other before they learn to see", FIGHTS
        )
        rate = min(defaults.get("learn.learning_rate", STEADY_RATE), STEADY_RATE)
        defaults.fit(
            "the results between equals are mostly luck", {"learn": STEADY | {"learning_rate": rate}}
        )
        if defaults.get("learn.temperature") is None:
            reason = "the game is long, so training's noise would cost more than it disguises"
            defaults.fit(reason, {"learn.temperature": FIGHT_TEMPERATURE})
