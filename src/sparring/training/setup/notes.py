"""What a run tells its user as it starts."""

from sparring.algorithms.settings import AUTO_PRESET, NO_PRESET
from sparring.training.setup.plan import Plan


def notes_on(plan: Plan) -> list[str]:
    """Say what the run decided by itself."""
    notes = [f"Chose {plan.algorithm.name}, as {plan.reason}."] if plan.reason else []
    notes += _on_presets(plan)
    notes += getattr(plan.game, "notes", [])
    notes += [assumed] if (assumed := getattr(plan.game, "assumption", None)) else []
    notes += plan.algorithm.notes(plan)
    if mutating := [key for key in plan.league.ranges if key.startswith("learn.reward_weights.")]:
        notes.append(f"The learners' rewards differ, as these mutate: {', '.join(mutating)}.")
    if carried := plan.carried:
        layers = ", ".join(carried.carried)
        notes.append(f"Carried over {carried.share:.0%} of the weights from {carried.source}: {layers}.")
        notes += ["The network has grown, and its outputs are as they were."] if carried.grown else []
        notes += [f"Starting afresh: {', '.join(carried.fresh)}."] if carried.fresh else []
    return notes


def _on_presets(plan: Plan) -> list[str]:
    if plan.defaults is None:
        return []
    notes = [
        f"Preset {layer.preset.name}: {layer.preset.method}, as {layer.reason}."
        for layer in plan.defaults
        if layer.preset
    ]
    why = "no other preset applies" if plan.settings.preset == AUTO_PRESET else "you named it"
    return notes or [f"Preset {NO_PRESET}: the plain settings of {plan.algorithm.method}, as {why}."]
