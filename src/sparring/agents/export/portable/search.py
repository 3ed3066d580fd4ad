"""Tree search by time, with PUCT, proofs of wins and losses, and a value for each team."""

import math
import time
from typing import Any

import numpy as np

from sparring.agents.export.portable.network import Network

MOST_LEAVES, MOST_NODES = 16, 500_000


class Node:
    """`result` is each team's outcome once that is proven, and it comes in `distance` moves."""

    __slots__ = (
        "children",
        "distance",
        "moves",
        "priors",
        "result",
        "state",
        "team",
        "totals",
        "value",
        "visits",
    )

    def __init__(self, state: Any, rules: Any) -> None:
        self.state, self.result, self.distance, self.value = state, rules.outcome(state), 0, 0.0
        self.moves = [] if self.result else rules.legal(state)
        self.team = 0 if self.result else rules.facts["teams"][state.seat]
        self.priors: list[float] = []
        self.visits, self.totals = [0] * len(self.moves), [0.0] * len(self.moves)
        self.children: dict[int, list[Node]] = {}


class Search:
    def __init__(self, rules: Any, network: Network) -> None:
        self.rules, self.network, self.facts = rules, network, rules.facts
        self.simulations = 0

    def best_move(self, state: Any, seconds: float) -> int:
        now, root, self.simulations = time.perf_counter(), Node(state, self.rules), 0
        deadline = now + seconds
        self.evaluate([([], root)])
        while len(root.moves) > 1 and not root.result and self.simulations < MOST_NODES:
            before, now = now, time.perf_counter()
            if now + 1.5 * (now - before) > deadline:
                break
            leaves = [self.descend(root) for _ in range(min(MOST_LEAVES, 1 + self.simulations // 16))]
            self.evaluate([leaf for leaf in leaves if leaf])
        merits = [
            (*self.certainty(root, choice), root.visits[choice], root.priors[choice])
            for choice in range(len(root.moves))
        ]
        return root.moves[merits.index(max(merits))]

    def certainty(self, node: Node, choice: int) -> tuple[float, float]:
        """Rank a move by what is proven: the fastest win first, and the slowest loss last."""
        if (
            self.facts["chance"]
            or choice not in node.children
            or not (child := node.children[choice][0]).result
        ):
            return 0, 0
        outcome = child.result[node.team]
        return (outcome, -outcome * child.distance) if abs(outcome) == 1 or node.result else (0, 0)

    def descend(self, node: Node) -> tuple[list[tuple[Node, int]], Node] | None:
        """Give the path to a new leaf. Each move on it counts as a loss until the leaf's value is known."""
        path: list[tuple[Node, int]] = []
        while node.priors and not node.result:
            choice = self.select(node)
            path.append((node, choice))
            node.visits[choice] += 1
            node.totals[choice] -= 1
            samples = node.children.setdefault(choice, [])
            if not samples or (self.facts["chance"] and len(samples) ** 2 < node.visits[choice]):
                samples.append(leaf := Node(self.rules.after(node.state, node.moves[choice]), self.rules))
                if not leaf.result:
                    return path, leaf
            node = samples[node.visits[choice] % len(samples)]
        if node.result:
            self.back_up(path, node.result, self.facts["discount"] ** node.distance)
            self.prove(path)
            return None
        for parent, choice in path:  # Another path of this batch is waiting for the same leaf.
            parent.visits[choice] -= 1
            parent.totals[choice] += 1
        return None

    def select(self, node: Node) -> int:
        exploration = self.facts["cpuct"] * math.sqrt(1 + sum(node.visits))
        untried = node.value - self.facts["first_play_urgency"]
        scores = [
            (total / visits if visits else untried) + exploration * prior / (1 + visits)
            for prior, visits, total in zip(node.priors, node.visits, node.totals, strict=True)
        ]
        return scores.index(max(scores))

    def evaluate(self, leaves: list[tuple[list[tuple[Node, int]], Node]]) -> None:
        if not leaves:
            return
        logits, values = self.network(
            np.array([self.rules.observe(leaf.state) for _, leaf in leaves], np.float32)
        )
        teams = max(self.facts["teams"]) + 1
        for (path, leaf), row, own in zip(
            leaves, logits / self.facts["prior_temperature"], values.tolist(), strict=True
        ):
            weights = np.exp(row[leaf.moves] - row[leaf.moves].max())
            leaf.priors, leaf.value = (weights / weights.sum()).tolist(), own[0]
            self.back_up(path, [own[(team - leaf.team) % teams] for team in range(teams)], 1.0)

    def back_up(self, path: list[tuple[Node, int]], values: list[float], weight: float) -> None:
        self.simulations += 1
        for node, choice in reversed(path):
            node.totals[choice] += 1 + weight * values[node.team]
            weight *= self.facts["discount"]

    def prove(self, path: list[tuple[Node, int]]) -> None:
        for node, choice in () if self.facts["chance"] else reversed(path):
            if not (result := node.children[choice][0].result):
                return
            if result[node.team] <= -1:
                node.totals[choice] = -math.inf
            proven = [samples[0] for samples in node.children.values() if samples[0].result]
            if result[node.team] < 1 and len(proven) < len(node.moves):
                return
            best = max(proven, key=lambda child: (own := child.result[node.team], -own * child.distance))
            node.result, node.distance = best.result, best.distance + 1
