"""A league rule of your own: play the snapshots that beat the learner, and else itself.

sparring train connect4 --league examples/rule.py --out runs/own --minutes 1
"""


def weigh(rivals):
    """A weight for each rival. If all are 0, the learner plays itself."""
    return (rivals.kind == "snapshot") * (0.55 - rivals.score).clip(0)
