"""The rounds of PPO and V-trace."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack

import numpy as np
import torch

from sparring.agents.policy import PolicyAgent
from sparring.league.history import History
from sparring.learn.experience import Experience
from sparring.learn.gail import GAIL_TERM
from sparring.learn.policy_actor import Played, PolicyActor, Weights
from sparring.learn.ppo import ppo
from sparring.learn.student import Student
from sparring.learn.vtrace import vtrace
from sparring.nets.inference import Inference
from sparring.nets.networks import Network, Networks, named_weights
from sparring.runners.local import LocalRunner
from sparring.store.records import Point
from sparring.training.checkpoints import RunState
from sparring.training.crew import Crew, crew_games
from sparring.training.gail_rewards import GailRewards
from sparring.training.plan import Plan
from sparring.training.rounds import Tally
from sparring.training.settings import PolicyRun

# A small budget of steps is spent on fewer games, so that it still makes this many rounds.
FEWEST_ROUNDS = 16


class PolicyRounds:
    def __init__(
        self,
        plan: Plan,
        runner: LocalRunner,
        stack: ExitStack,
        state: RunState | None = None,
        last_step: int | None = None,
    ) -> None:
        settings, spec = plan.settings, plan.learned_spec
        assert isinstance(settings, PolicyRun)
        games = crew_games(stack, plan.game, runner.cores, settings.workers, settings.hang_seconds)
        self._plan, self._settings = plan, settings
        self.tally = Tally(state.point if state else Point())
        self._gail = GailRewards(plan, runner.shared, state) if plan.demonstrations else None
        weights = {GAIL_TERM: settings.gail.weight} if self._gail else {}
        learn = settings.learn.model_copy(update={"reward_weights": weights | settings.learn.reward_weights})
        self._students = {
            name: Student(
                spec,
                role,
                plan.networks[name],
                plan.critics.get(name),
                learn,
                plan.placement,
                runner.shared,
            )
            for name, role in spec.roles.items()
        }
        if all(student.shares_out for student in self._students.values()):
            runner.keep_to_one_thread()
        self._history: History[tuple[Networks, PolicyAgent]] = History(settings.league)
        self._generator = np.random.default_rng(settings.seed)
        if state:
            self._restore(state)
        self._weights = Weights({}, {}, self._frozen(plan.teacher), {})
        self._publish()
        self._last_step, self._experience = last_step, dict[str, list[Experience]]()
        size, moves = settings.self_play.games, settings.self_play.round_moves
        if last_step:
            size = max(1, min(size, (last_step - self.tally.steps) // (len(games) * moves * FEWEST_ROUNDS)))
        self._width, acting = len(games) * size, settings.self_play.model_copy(update={"games": size})
        self._meets_past = bool(spec.teams > 1 and not plan.opponents and settings.league.past_share)
        share = 1.0 if plan.opponents else settings.league.past_share * self._meets_past
        generators = np.random.default_rng([settings.seed, self.tally.steps, 1]).spawn(len(games))
        actors = [
            PolicyActor(
                game, self._weights, acting, settings.learn.discount, generator, share, plan.opponents
            )
            for game, generator in zip(games, generators, strict=True)
        ]
        self._crew = Crew(actors, runner)
        stack.callback(self._crew.close)

    @property
    def networks(self) -> Networks:
        """Those to save as the agent."""
        return {
            role: own.average.mean if own.average.count else own.network
            for role, own in self._students.items()
        }

    def play(self, stop: Callable[[], bool]) -> None:
        moves, tally, began = self._settings.self_play.round_moves, self.tally, time.monotonic()
        if self._last_step:
            moves = min(moves, math.ceil((self._last_step - tally.steps) / self._width))
        if self._meets_past and self._history.is_due(tally.steps):
            self._remember(tally.steps, copy.deepcopy(self._plan.networks))
        rivals = {
            actor: self._history.draw(self._generator)[1] for actor in self._crew.actors if self._meets_past
        }

        def work(actor: PolicyActor) -> Played:
            if actor in rivals:
                actor.welcome(rivals[actor])
            return actor.play(moves, stop)

        self._round_began, rounds = tally.steps, self._crew.each(work)
        for played in rounds:
            self._count(played)
        self._experience = {
            role: [played.experience[role] for played in rounds if role in played.experience]
            for role in self._students
        }
        tally.sums["playing"] += time.monotonic() - began

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None:
        algorithm, done = ppo if self._settings.algo == "ppo" else vtrace, progress(self._round_began)
        while self._experience and not stop():
            role, experience = self._experience.popitem()
            judged: dict[str, float] = {}
            if self._gail:
                experience, judged = self._gail.pay(role, experience, self._generator)
            for metrics in algorithm(self._students[role], experience, done, self._generator):
                self.tally.add_update(metrics and metrics | judged, self._prefix(role))
                if stop():
                    break
        self._publish()

    def take_metrics(self) -> dict[str, float]:
        metrics, sums = self.tally.take()
        metrics["game_failures"] = self._crew.failures
        if sums["rival_games"]:
            metrics["score_vs_rivals"] = sums["rival_points"] / sums["rival_games"]
        for role in self._students:
            prefix = self._prefix(role)
            for name in self._reward_names(prefix) if sums[f"{prefix}seats"] else ():
                metrics[name] = sums[name] / sums[f"{prefix}seats"]
        return metrics

    def state(self, seconds: float) -> RunState:
        tensors = self._tensors() | (self._gail.tensors() if self._gail else {})
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
        values = {"generator": self._generator.bit_generator.state, "history": list(self._history.members)}
        values |= {"gail": self._gail.stream.position} if self._gail else {}
        return RunState(self.tally.point(seconds), arrays, values)

    def _tensors(self) -> dict[str, torch.Tensor]:
        owners = {f"learner.{role}": student.tensors() for role, student in self._students.items()}
        owners |= {f"past.{steps}": named_weights(past) for steps, (past, _) in self._history.members.items()}
        return {
            f"{owner}.{name}": tensor for owner, named in owners.items() for name, tensor in named.items()
        }

    def _restore(self, state: RunState) -> None:
        self._generator.bit_generator.state = state.values["generator"]
        for steps in state.values["history"]:
            past = copy.deepcopy(self._plan.networks)
            for name, weight in named_weights(past).items():
                weight.copy_(torch.from_numpy(state.arrays[f"past.{steps}.{name}"]))
            self._remember(steps, past)
        for role, student in self._students.items():
            student.restore(
                {name.removeprefix(f"learner.{role}."): own for name, own in state.arrays.items()}
            )

    def _remember(self, steps: int, past: Networks) -> None:
        acting = self._history.temperature(steps), self._settings.self_play.frame_skip
        self._history.add(steps, (past, PolicyAgent("past", self._plan.game, self._frozen(past), *acting)))

    def _publish(self) -> None:
        """Give the actors the learner's present weights."""
        weights, students = self._weights, self._students.items()
        weights.policies.update(self._frozen(self._plan.networks))
        weights.critics.update(self._frozen(self._plan.critics))
        weights.references.update(
            self._frozen({role: own.moving_copy for role, own in students if own.moving_copy})
        )
        weights.versions.update({role: student.updates for role, student in students})

    def _frozen(self, networks: Mapping[str, Network]) -> dict[str, Inference]:
        return {role: Inference(network, self._plan.placement) for role, network in networks.items()}

    def _count(self, played: Played) -> None:
        sums = self.tally.sums
        self.tally.add_play(played.steps, played.games)
        sums["rival_games"] += played.rival_games
        sums["rival_points"] += played.rival_points
        for role, returns in played.returns.items():
            sums[f"{self._prefix(role)}seats"] += returns[0, 0]
            for name, total in zip(
                self._reward_names(self._prefix(role)), returns[1:].ravel().tolist(), strict=True
            ):
                sums[name] += total

    def _reward_names(self, prefix: str) -> list[str]:
        terms = self._plan.game.spec.rewards
        return [f"{prefix}{kind}/{term}" for kind in ("reward", "reward_size") for term in terms]

    def _prefix(self, role: str) -> str:
        return f"{role}/" if len(self._students) > 1 else ""
