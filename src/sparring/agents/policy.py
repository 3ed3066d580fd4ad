"""An agent that acts straight from its networks, one for each role."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.interface import Agent, Decision, PredictMemory, Turn
from sparring.games.actions import are_legal
from sparring.games.interface import Game, features
from sparring.games.own_spaces import Shown
from sparring.games.spec import OUTCOME_TERM, Role
from sparring.nets.inference import Inference
from sparring.nets.sampling import Heads, SampledActions, decision_seeds, draw_actions, sample_actions


@dataclass(frozen=True, eq=False)
class PolicyMemory:
    """What a policy keeps between steps. The first two axes of every array are `[slots, seats]`."""

    states: dict[str, np.ndarray]
    """The recurrent state, by role."""
    actions: np.ndarray
    repeats_left: np.ndarray


class NetworkCall(NamedTuple):
    """One call of a role's network."""

    features: np.ndarray
    state: np.ndarray
    """The recurrent state from before the call."""
    outputs: np.ndarray


class PolicyAgent(Agent):
    """An agent that samples its actions from its networks' outputs.

    It repeats each action for `frame_skip` steps, while the action stays legal. `terms` are the reward terms
    that its value heads learned, in case the game's have changed since. `searcher` takes a number of
    simulations, and makes an agent that searches with the same network. `convert` takes a role and its
    actions, and gives the game's, if the networks learned them on another scale.
    """

    trusted = True

    def __init__(
        self,
        name: str,
        game: Game,
        networks: Mapping[str, Inference],
        temperature: float = 1.0,
        frame_skip: int = 1,
        terms: Sequence[str] | None = None,
        weights_hash: str = "",
        searcher: Callable[[int], Agent] | None = None,
        convert: Callable[[str, np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.name, self.game, self.networks, self._convert = name, game, networks, convert
        self.temperature, self.frame_skip = float(temperature), frame_skip
        self.deterministic = temperature == 0
        self.holds_actions = frame_skip > 1
        self.recurrent = self.holds_actions or any(network.memory_size for network in networks.values())
        self._valued = valued_columns(terms or game.spec.rewards, game.spec.shaping)
        self._weights_hash, self._searcher = weights_hash, searcher
        self._heads = {name: Heads.of(role) for name, role in game.spec.roles.items()}
        self._roles = np.array([list(game.spec.roles).index(seat.role) for seat in game.spec.seats])

    @property
    def fingerprint(self) -> str:
        return f"{self._weights_hash} {self.temperature} {self.frame_skip}"

    def with_sims(self, sims: int) -> Agent:
        if not sims:
            return self
        return self._searcher(sims) if self._searcher else super().with_sims(sims)

    def remember(self, slots: int) -> PolicyMemory:
        shape = slots, len(self.game.spec.seats)
        return PolicyMemory(
            {
                role: np.zeros((*shape, network.memory_size), np.float32)
                for role, network in self.networks.items()
            },
            np.zeros((*shape, self.game.spec.action_width), np.float32),
            np.zeros(shape, np.int64),
        )

    def forget(self, memory: PolicyMemory, slots: np.ndarray) -> None:
        if self.recurrent:
            for array in (*memory.states.values(), memory.repeats_left):
                array[slots] = 0

    def act(self, turn: Turn, memory: PolicyMemory) -> tuple[Decision, PolicyMemory]:
        spec = self.game.spec
        values = np.zeros(len(turn), np.float32)
        policies = np.zeros((len(turn), spec.mask_width), np.float32)

        def note(
            role: str, rows: np.ndarray | slice, part: Turn, call: NetworkCall, sampled: SampledActions
        ) -> None:
            returns = call.outputs[:, self.networks[role].policy_width :]
            values[rows] = returns[:, self._valued].sum(axis=1).clip(-1, 1)
            policies[rows, : sampled.probabilities.shape[1]] = sampled.probabilities

        return Decision(self.decide(turn, memory, note), values=values, policies=policies), memory

    def answer(self, seat: int, shown: Shown, memory: PredictMemory | None) -> tuple[np.ndarray, Any]:
        """With nothing to remember, no turn need be made."""
        if self.recurrent or shown.needs_stacking:
            return super().answer(seat, shown, memory)
        name = self.game.spec.seats[seat].role
        outputs, seed = self.networks[name](features(shown.seen)), random.getrandbits(63)
        actions = draw_actions(*self._heads[name], outputs, shown.masks, seed, self.temperature)
        return self._as_played(name, actions), None

    def _as_played(self, role: str, actions: np.ndarray) -> np.ndarray:
        played = as_played(self.game.spec.roles[role], actions)
        return self._convert(role, played) if self._convert else played

    def decide(
        self,
        turn: Turn,
        memory: PolicyMemory,
        note: Callable[[str, np.ndarray | slice, Turn, NetworkCall, SampledActions], None],
    ) -> np.ndarray:
        """Return the actions. For each role, `note` gets the rows that were decided anew and not repeated."""
        spec, due = self.game.spec, None
        actions = np.zeros((len(turn), spec.action_width), np.float32)
        if self.holds_actions:
            places = turn.slots, turn.seats
            actions[:] = memory.actions[places]
            due = (memory.repeats_left[places] == 0) | ~are_legal(spec, turn.seats, turn.masks, actions)
        for role, rows, part in self.by_role(turn, due):
            call = self.call_network(role, part, memory)
            masks = np.ascontiguousarray(part.masks[:, : spec.roles[role].mask_width])
            sampled = self.sample(role, call.outputs, masks, part)
            actions[rows, : sampled.actions.shape[1]] = self._as_played(role, sampled.actions)
            note(role, rows, part, call, sampled)
        if due is not None:
            memory.actions[places] = actions
            left = np.where(due, self.steps_to_hold(turn), memory.repeats_left[places])
            memory.repeats_left[places] = left - 1
        return actions

    def steps_to_hold(self, turn: Turn) -> int | np.ndarray:
        """Give how many steps each row's action lasts, if it is a new one."""
        return self.frame_skip

    def sample(self, role: str, outputs: np.ndarray, masks: np.ndarray, turn: Turn) -> SampledActions:
        """Draw one action for each row of `turn`. A subclass can override this to explore in another way.

        `outputs` come from the role's network, and `masks` are as wide as the role's own mask.
        """
        seeds = decision_seeds(*turn.seed_parts)
        return sample_actions(self._heads[role], outputs, masks, seeds, self.temperature)

    def call_network(self, role: str, turn: Turn, memory: PolicyMemory) -> NetworkCall:
        """Run a role's network on the turn's observations, and advance its recurrent state."""
        network, names = self.networks[role], self.game.spec.roles[role].observations
        seen = features({name: turn.observations[name] for name in names})
        if not network.memory_size:
            return NetworkCall(seen, np.empty((len(seen), 0), np.float32), network(seen))
        before = memory.states[role][turn.slots, turn.seats]
        after = before.copy()
        outputs = network(seen, after)
        memory.states[role][turn.slots, turn.seats] = after
        return NetworkCall(seen, before, outputs)

    def by_role(
        self, turn: Turn, among: np.ndarray | None = None
    ) -> Iterator[tuple[str, np.ndarray | slice, Turn]]:
        """Yield each role that has rows in the turn, those rows, and a turn that holds only those rows."""
        roles = self.game.spec.roles
        if len(roles) == 1 and among is None:
            yield next(iter(roles)), slice(None), turn
            return
        for index, role in enumerate(roles):
            has_role = self._roles[turn.seats] == index
            if len(rows := np.flatnonzero(has_role if among is None else has_role & among)):
                yield role, rows, turn.rows(rows)


def valued_columns(terms: Sequence[str], shaping: Sequence[str]) -> list[int]:
    """List the terms that make up a position's value: the outcome if there is one, or else all that score."""
    if OUTCOME_TERM in terms:
        return [terms.index(OUTCOME_TERM)]
    return scoring_columns(terms, shaping)


def scoring_columns(terms: Sequence[str], shaping: Sequence[str]) -> list[int]:
    return [column for column, term in enumerate(terms) if term not in shaping]


def as_played(role: Role, actions: np.ndarray) -> np.ndarray:
    """Return the actions with their continuous values brought within ±1, as the game receives them."""
    if role.continuous_width:
        actions = actions.copy()
        for name, columns in role.action_columns.items():
            if role.heads[name].direction:
                actions[:, columns] /= np.abs(actions[:, columns].T, order="C").max(axis=0, initial=1)[
                    :, None
                ]
            elif name not in role.mask_columns:
                actions[:, columns].clip(-1, 1, out=actions[:, columns])
    return actions
