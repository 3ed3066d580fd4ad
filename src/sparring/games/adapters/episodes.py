"""One running environment, with the same interface for Gymnasium and for both of PettingZoo's APIs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.games.adapters.actions import Decoder
from sparring.games.adapters.observations import SpaceMismatch
from sparring.games.own_spaces import MASK_KEY

ABSENT = object()
"""The observation of a seat that has not joined."""
MISSING = object()
"""An attribute that the environment does not have."""


class Episode(ABC):
    """A running environment.

    `acting` lists the seats that act now, and is empty once the game is over. `left` maps each seat that is
    done to True if it terminated, or False if it was truncated.
    """

    simultaneous = False
    names_agents = True

    def __init__(self, env: Any, agents: Sequence[Any], decoders: Sequence[Decoder]) -> None:
        self.env, self.agents, self._decoders = env, agents, decoders
        self._seat_of = {agent: seat for seat, agent in enumerate(agents)}
        self.acting: list[int] = []
        self.left: dict[int, bool] = {}

    @abstractmethod
    def reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, actions: Sequence[Sequence[float]]) -> list[float]:
        """Take an action row for every seat, and return each seat's reward for this step."""

    @abstractmethod
    def observation(self, seat: int) -> Any: ...

    @abstractmethod
    def info(self, seat: int) -> Any: ...

    def mask(self, seat: int) -> Any:
        """Return an acting seat's mask as the environment gives it, or None."""
        seen = self.observation(seat)
        if isinstance(seen, dict) and MASK_KEY in seen:
            return seen[MASK_KEY]
        info = self.info(seat)
        return info.get(MASK_KEY) if isinstance(info, dict) else None

    def attribute(self, name: str) -> Any:
        """Return an attribute of the outermost wrapper that has it, or `MISSING`."""
        found = getattr(self.env, name, MISSING)
        return getattr(getattr(self.env, "unwrapped", None), name, MISSING) if found is MISSING else found

    def _seat(self, agent: Any) -> int:
        if agent not in self._seat_of:
            raise SpaceMismatch(f"the agent {agent!r} is not among possible_agents")
        return self._seat_of[agent]


class GymnasiumEpisode(Episode):
    names_agents = False

    def reset(self, seed: int) -> None:
        self._seen, self._details = _unpacked(self.env.reset(seed=seed), "reset", _RESET)
        self.acting, self.left = [0], {}

    def step(self, actions: Sequence[Sequence[float]]) -> list[float]:
        answer = self.env.step(self._decoders[0](actions[0]))
        self._seen, reward, terminated, truncated, self._details = _unpacked(answer, "step", _STEP)
        if terminated or truncated:
            self.acting, self.left = [], {0: bool(terminated)}
        return [_number(reward)]

    def observation(self, seat: int) -> Any:
        return self._seen

    def info(self, seat: int) -> Any:
        return self._details

    def attribute(self, name: str) -> Any:
        try:
            return self.env.get_wrapper_attr(name)
        except AttributeError:
            return super().attribute(name)


class ParallelEpisode(Episode):
    simultaneous = True

    def __init__(self, env: Any, agents: Sequence[Any], decoders: Sequence[Decoder]) -> None:
        if _is_pettingzoos(env, ["aec_to_parallel_wrapper"]):
            env.aec_env = _inside(env.aec_env, _CHECKERS)
        super().__init__(env, agents, decoders)

    def reset(self, seed: int) -> None:
        seen, self._infos = _unpacked(self.env.reset(seed=seed), "reset", _RESET)
        _require_dict(seen, "reset")
        self._seen = [seen.get(agent, ABSENT) for agent in self.agents]
        self.acting, self.left = [self._seat(agent) for agent in self.env.agents], {}
        for seat in self.acting:
            if self.agents[seat] not in seen:
                raise SpaceMismatch(f"`reset` gave no observation for agent '{self.agents[seat]}'")

    def step(self, actions: Sequence[Sequence[float]]) -> list[float]:
        agents, left, acted = self.agents, self.left, self.acting
        answer = self.env.step({agents[seat]: self._decoders[seat](actions[seat]) for seat in acted})
        seen, rewards, terminations, truncations, self._infos = _unpacked(answer, "step", _STEP)
        for part in answer[:4]:
            _require_dict(part, "step")
        present = {self._seat(agent) for agent in self.env.agents}
        seat_rewards, self.acting = [0.0] * len(agents), []
        for seat, agent in enumerate(agents):
            terminated, truncated = terminations.get(agent), truncations.get(agent)
            plays_on = seat in present and not (terminated or truncated)
            if seat in left:
                if not (plays_on and agent in seen):
                    continue  # Some games keep reporting dead agents, whose last reward is already paid.
                del left[seat]
            seat_rewards[seat] = _number(rewards.get(agent, 0))
            if agent in seen:
                self._seen[seat] = seen[agent]
            elif plays_on:
                raise SpaceMismatch(f"`step` gave no observation for agent '{agent}'")
            if plays_on:
                self.acting.append(seat)
            elif seat in acted:
                left[seat] = bool(terminated or not truncated)
        for seat in acted if self.acting else ():
            if seat in left:
                self._seen[seat] = _copied(self._seen[seat])  # The game may overwrite it.
        return seat_rewards

    def observation(self, seat: int) -> Any:
        return self._seen[seat]

    def info(self, seat: int) -> Any:
        return self._infos.get(self.agents[seat]) if isinstance(self._infos, Mapping) else None


class CycleEpisode(Episode):
    """PettingZoo's agent-environment cycle.

    Rewards come from `rewards`, because `last()` would give a seat nothing until its next turn. While
    `rewards` has shown only zeros, they come from what `last()` reports.
    """

    def __init__(self, env: Any, agents: Sequence[Any], decoders: Sequence[Decoder]) -> None:
        super().__init__(_inside(env, _CHECKERS), agents, decoders)
        # Each wrapper that forwards an attribute costs more than a simple game's move.
        self._state = _inside(env, _FORWARDERS)
        self._has_own_last = not getattr(type(env), "last", type).__module__.startswith(_LAST_IS_USUAL)

    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self.left = {}
        self._last_seen: dict[int, Any] = {}
        self._last_infos: dict[int, Any] = {}
        self._present: list[Any] = []
        self._shows_rewards = False
        self._paid = [0.0] * len(self.agents)
        self._find_next()

    def step(self, actions: Sequence[Sequence[float]]) -> list[float]:
        (seat,) = self.acting
        state, mover = self._state, self.agents[seat]
        before = {} if self._shows_rewards else dict(getattr(state, "_cumulative_rewards", ()))
        if owed := before.get(mover):
            state._cumulative_rewards[mover] = _Carried(owed)
        self.env.step(self._decoders[seat](actions[seat]))
        rewards = getattr(state, "rewards", {})
        self._paid = [_number(rewards.get(agent, 0)) for agent in self.agents]
        self._shows_rewards = self._shows_rewards or any(self._paid)
        if before and not (self._shows_rewards or self._has_own_last):
            self._pay_accumulated(before, mover)
        self._find_next()
        return self._paid

    def _pay_accumulated(self, before: dict[Any, Any], mover: Any) -> None:
        after = self._state._cumulative_rewards
        if not isinstance(after.get(mover), _Carried):
            before[mover] = 0
        for agent, total in after.items():
            if change := total - before.get(agent, 0):
                self._paid[self._seat(agent)] = _number(change)

    def _find_next(self) -> None:
        """Find the next seat to act. Dead agents are removed, except at the end, so they stay observable."""
        env, state = self.env, self._state
        asks_last = self._has_own_last and not self._shows_rewards
        self._seen: dict[int, Any] = {}
        for _ in range(2 * len(self.agents) + 1):
            present, terminations, truncations = state.agents, state.terminations, state.truncations
            if present != self._present:
                self._note_changes(present)
            done = [agent for agent in present if terminations[agent] or truncations[agent]]
            for agent in done:
                self.left[self._seat_of[agent]] = bool(terminations[agent])
            if len(done) == len(present) and not (asks_last and present):
                self.acting = []
                return
            agent = state.agent_selection
            seat = self._seat(agent)
            if asks_last:
                self._paid[seat] += _number(env.last()[1])
            if agent not in done:
                self.acting = [seat]
                self.left.pop(seat, None)
                return
            self._last_seen[seat] = _copied(env.observe(agent))
            self._last_infos[seat] = self.info(seat)
            env.step(None)
        raise SpaceMismatch(f"agent '{agent}' is done, but `step(None)` does not remove it from `agents`")

    def _note_changes(self, present: Sequence[Any]) -> None:
        for agent in self._present:
            if agent not in present:
                self.left.setdefault(self._seat_of[agent], True)
        for agent in present:
            if agent not in self._present:
                self.left.pop(self._seat(agent), None)
        self._present = list(present)

    def observation(self, seat: int) -> Any:
        if seat not in self._seen:
            agent = self.agents[seat]
            # Copy it, because the game may fill one array for all its agents.
            seen = _copied(self.env.observe(agent)) if agent in self._present else self._last_seen.get(seat)
            self._seen[seat] = ABSENT if seen is None and seat not in self.acting else seen
        return self._seen[seat]

    def info(self, seat: int) -> Any:
        return self._state.infos.get(self.agents[seat], self._last_infos.get(seat))


class _Carried(float):
    """A mover's accumulated reward, which stays marked as it is added to.

    A game should zero it as the agent moves, and many do not. The mark shows which kind a game is.
    """

    def __add__(self, reward: Any) -> "_Carried":
        return _Carried(float(self) + _number(reward))

    def __sub__(self, cost: Any) -> "_Carried":
        return self + -cost


def _inside(env: Any, wrappers: Sequence[str]) -> Any:
    while _is_pettingzoos(env, wrappers):
        env = env.env
    return env


def _is_pettingzoos(env: Any, names: Sequence[str]) -> bool:
    return type(env).__name__ in names and type(env).__module__.startswith("pettingzoo.utils.")


# These only check the order of calls and the range of actions, which the adapter always keeps to.
_CHECKERS = ("OrderEnforcingWrapper", "AssertOutOfBoundsWrapper")
_FORWARDERS = (*_CHECKERS, "TerminateIllegalWrapper", "ClipOutOfBoundsWrapper")
_LAST_IS_USUAL = ("pettingzoo.", "builtins")
_RESET = ("observation", "info")
_STEP = ("observation", "reward", "terminated", "truncated", "info")


def _unpacked(answer: Any, method: str, parts: tuple[str, ...]) -> Any:
    if not isinstance(answer, tuple | list) or len(answer) != len(parts):
        raise SpaceMismatch(f"`{method}` must return ({', '.join(parts)})")
    return answer


def _require_dict(part: Any, method: str) -> None:
    if not isinstance(part, dict):
        raise SpaceMismatch(f"`{method}` must return dicts by agent, not {type(part).__name__}")


def _copied(seen: Any) -> Any:
    """Copy an observation, much faster than `deepcopy`."""
    if isinstance(seen, np.ndarray):
        return seen.copy()
    if isinstance(seen, dict):
        return {key: _copied(part) for key, part in seen.items()}
    return [_copied(part) for part in seen] if isinstance(seen, list | tuple) else seen


def _number(reward: Any) -> float:
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise SpaceMismatch(f"a reward is one number, not {reward!r:.60}") from None
