"""Hints: what an agent would play in the person's place."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from sparring.agents.interface import Agent
from sparring.agents.loading import load_agent
from sparring.agents.simple import RandomAgent, ScriptedAgent
from sparring.web.play.human_game import HumanGame

HINT_SIMS = 1000


class Advice(BaseModel):
    """A hint.

    `value` is the person's expected outcome, from −1 to 1. `policy` lists the likeliest move first. `proven`
    is the result if search has proved it, and it comes `in_moves` moves from now.
    """

    step: int
    adviser: str
    sims: int
    best: str
    value: float
    policy: list[tuple[str, float]]
    proven: Literal["win", "loss", "draw"] | None = None
    in_moves: int | None = None


def adviser_for(agent: Agent) -> Agent | None:
    """Choose the agent that gives hints, if any can.

    This is the opponent, unless that is recurrent, random or scripted (a script may read hidden state).
    Otherwise it is MCTS with rollouts, if the game allows a search.
    """
    spec = agent.game.spec
    if not spec.plain_moves:
        return None
    if not (agent.recurrent or isinstance(agent, RandomAgent | ScriptedAgent)):
        return agent
    return (
        load_agent(f"mcts:sims={HINT_SIMS}", agent.game)
        if spec.perfect_information and spec.copyable
        else None
    )


def sims_of(agent: Agent) -> int | None:
    """Return an agent's simulations per move, or None if it does not search."""
    from sparring.agents.searching import SearchAgent  # Search kernels are slow to import.

    return agent.settings.sims if isinstance(agent, SearchAgent) else None


def advise(human_game: HumanGame, adviser: Agent, sims: int) -> Advice:
    """Analyse the person's position. The adviser gets a fresh memory, so the game is not affected."""
    from sparring.agents.searching import SearchAgent
    from sparring.search.layout import LOSS, SETTLED, WIN

    turn, proven, in_moves = human_game.turn(), None, None
    if isinstance(adviser, SearchAgent):
        searcher = adviser.with_sims(sims)
        found = searcher.search(turn, searcher.remember(1))
        best, value, probabilities = found.moves.item(), found.outcomes.item(), found.policies[0]
        proven = {WIN: "win", LOSS: "loss", SETTLED: None if value else "draw"}.get(found.proofs.item())
        in_moves = found.distances.item() if proven in ("win", "loss") else None
    else:
        decision, sims = adviser.act(turn, adviser.remember(1))[0], 0
        assert decision.values is not None and decision.policies is not None
        value, probabilities = decision.values.item(), decision.policies[0]
        best = int(probabilities.argmax())
    labels = human_game.labels()
    names = [labels.get(name, name) for name in human_game.spec.move_names(human_game.seat)]
    likely = [
        move for move in np.argsort(-probabilities, kind="stable").tolist() if probabilities[move] >= 0.001
    ]
    return Advice(
        step=human_game.step,
        adviser="rollouts" if adviser.name.startswith("mcts:") else adviser.name,
        sims=sims,
        best=names[best],
        value=round(value, 3),
        policy=[(names[move], round(float(probabilities[move]), 3)) for move in likely],
        proven=proven,
        in_moves=in_moves,
    )
