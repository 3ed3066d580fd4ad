"""AlphaZero's actor, which plays with search and turns its games into training samples."""

import time

import numpy as np

from sparring.agents.interface import Decision, Turn
from sparring.agents.searching import network_agent
from sparring.algorithms.actor_loop import ActorLoop
from sparring.algorithms.alphazero.forking import GameForks
from sparring.algorithms.alphazero.loss import ILLEGAL, Targets
from sparring.algorithms.alphazero.novelty import Novelty
from sparring.algorithms.alphazero.replay_buffer import Samples
from sparring.algorithms.alphazero.settings import OFF_POLICY_SHARE, AlphaZeroRun
from sparring.algorithms.alphazero.value_targets import (
    Moves,
    Step,
    endings,
    moves_left_targets,
    reply_targets,
    value_targets,
)
from sparring.algorithms.interface import ActorContext
from sparring.algorithms.seating import LEARNER
from sparring.games.interface import Batch, features
from sparring.games.seeds import derive, pick, uniform
from sparring.search.cache import NetworkEvaluator, Predictor
from sparring.search.layout import UNPROVEN
from sparring.search.margins import final_values
from sparring.search.returns import as_network_values


class SelfPlay(ActorLoop):
    """Its experience is `Samples`, or None. They lag a round behind play, until their targets are known."""

    name = "self-play"

    def __init__(self, context: ActorContext[AlphaZeroRun], predict: Predictor) -> None:
        run, game = context.setup.settings, context.game
        self._searcher = network_agent(self.name, game, run.search, self._timed, run.learn.discount)
        super().__init__(context)
        self._settings, self._layout, self._predict = run.self_play, Targets.of(game.spec, run.learn), predict
        self._novelty = Novelty(run.self_play.novelty) if run.self_play.novelty else None
        self._return_scale = run.search.return_scale
        self._played: list[Step] = []
        self._pending: Moves | None = None
        self._decided = np.zeros(self.slots, np.bool_)
        self._began = self._network_seconds = 0.0

    @property
    def evaluator(self) -> NetworkEvaluator:
        assert isinstance(self._trees.evaluator, NetworkEvaluator)
        return self._trees.evaluator

    def open_table(self) -> None:
        self._pending, self._trees = None, self._searcher.remember(self.slots)
        share = self._settings.retry_share
        self._forks = GameForks(self.game, self.slots, share, self.generator) if share else None
        super().open_table()

    def start_games(self, slots: np.ndarray) -> None:
        if self._played:
            self._played[-1].dropped += slots[~self.table.batch.over(slots)].tolist()
        seating, self._decided[slots] = self.seating.draw(slots), False
        self.table.start(slots, self.new_seeds(len(slots)), LEARNER)
        if self._forks:  # A rival's score would suffer, or gain, from a game that is half played.
            self._forks.restart(self.table.batch, slots, (seating == LEARNER).all(axis=1))

    def begin_round(self) -> None:
        self._began, self._network_seconds = time.perf_counter(), 0.0
        self.evaluator.clear()
        if self._novelty:
            self._novelty.fade()
        self._trees.simulations = self.evaluator.predicted = 0

    def before_step(self) -> None:
        """The learner plays both sides of an opening, because its random moves would be a handicap."""
        if self.seating.drawn.any():
            self.table.seating[:] = self.seating.drawn * ~self._in_opening(slice(None))[:, None]

    def act(self, turn: Turn, memory: None) -> tuple[Decision, None]:
        settings, generator, seen = self._settings, self.generator, features(turn.observations)
        is_full = self._draw_full_searches(turn.slots)
        caps = np.where(is_full, self._searcher.settings.sims, settings.quick_sims)
        found = self._searcher.search(turn, self._trees, generator, caps)
        if not self._return_scale:
            self._decided[turn.slots] = np.abs(found.values) > settings.decided_value
        values = np.column_stack([found.values, found.rivals]) if found.rivals.size else found.values
        moves, opening = found.moves, self._in_opening(turn.slots)
        if self._novelty:
            moves = self._novelty.choose(seen, turn.masks, moves, found.policies)
        at_random = opening & (generator.random(len(turn)) < settings.random_share)
        moves = np.where(at_random, pick(turn.masks, turn.seeds), moves)
        if self._forks:
            moves = self._forks.vary(turn, moves, found.policies)
            self._forks.note(turn, moves, found.values, ~opening)
        chosen_weight = found.policies[np.arange(len(turn)), moves]
        least_share = np.where(at_random, OFF_POLICY_SHARE, settings.off_policy_share).astype(np.float32)
        on_policy = chosen_weight >= least_share * found.policies.max(axis=1)
        self._pending = Moves(
            slots=turn.slots,
            samples=Samples(seen, np.where(turn.masks, found.policies, np.float32(ILLEGAL)), values),
            teams=self.game.spec.team_of[turn.seats],
            trusts_future=on_policy & (found.proofs == UNPROVEN),
            waiting=is_full,
        )
        return self._searcher.commit(turn, self._trees, moves, found.values, found.policies), memory

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        over, outcomes, targets = batch.over(slots), batch.outcome[slots], None
        if len(ended := slots[over]):
            outcomes[over] = final_values(batch, ended, self._searcher.settings.margin_weight)
            if self._layout.final:
                seats = np.unique(self.game.spec.team_of, return_index=True)[1]
                targets = batch.targets(ended.repeat(len(seats)), np.tile(seats, len(ended)))
                targets = targets.reshape(len(ended), len(seats), -1)
        step = Step(slots, over, outcomes, self._pending, targets)
        if self._return_scale:
            step.outcomes[:] = 0
            step.rewards = batch.spec.earned(batch.rewards[slots]).sum(axis=1, keepdims=True)
        self._played.append(step)
        self._pending = None

    def end_round(self) -> dict[str, float]:
        self.experience = self._take_samples()
        return {
            "simulations": self._trees.simulations,
            "evaluations": self.evaluator.predicted,
            "acting": time.perf_counter() - self._began,
            "inference": self._network_seconds,
        }

    def _timed(self, positions: np.ndarray) -> np.ndarray:
        began = time.perf_counter()
        outputs = self._predict(positions)
        self._network_seconds += time.perf_counter() - began
        return outputs

    def _draw_full_searches(self, slots: np.ndarray) -> np.ndarray:
        shares = self._settings.full_share * np.where(self._decided[slots], self._settings.decided_share, 1)
        return shares == 1 if shares.min() == 1 else self.generator.random(len(slots)) < shares

    def _in_opening(self, slots: np.ndarray | slice) -> np.ndarray:
        batch = self.table.batch
        return uniform(derive(batch.seeds[slots], 0)) * self._settings.opening_moves > batch.steps[slots]

    def _take_samples(self) -> Samples | None:
        """Hand over the moves that have enough later moves behind them, or whose game has ended."""
        steps, settings, layout = self._played, self._settings, self._layout
        sizes = np.array([len(step.slots) for step in steps])
        is_old = sizes.sum() - sizes.cumsum() >= max(settings.round_moves, settings.lookahead) * self.slots
        made = [(step.moves, old) for step, old in zip(steps, is_old.tolist(), strict=True) if step.moves]
        ends, chosen = endings(steps, self.slots, layout.final), []
        for (moves, old), stopped in zip(made, ends.stopped, strict=True):
            chosen.append(np.flatnonzero(moves.waiting & (old | stopped & bool(settings.lookahead))))
            moves.waiting[chosen[-1]] = False
        waits = (bool(step.moves and step.moves.waiting.any()) for step in steps)
        self._played = steps[next((index for index, wait in enumerate(waits) if wait), len(steps) - 1) :]
        if not any(map(len, chosen)):
            return None

        def of_chosen(parts: list[np.ndarray]) -> np.ndarray:
            return np.concatenate([part[rows] for part, rows in zip(parts, chosen, strict=True)])

        policies = [
            of_chosen([moves.samples.policies for moves, _ in made]),
            ends.targets[of_chosen(ends.rows)],
        ]
        if layout.reply:
            policies.append(of_chosen(reply_targets(steps, self.slots, layout.reply)))
        if layout.moves_left:
            policies.append(of_chosen(moves_left_targets(steps, self.slots)))
        values = of_chosen(value_targets(steps, self.slots, self._searcher.discount, settings.value_lambda))
        values = as_network_values(values, self._return_scale) if self._return_scale else values
        positions = of_chosen([moves.samples.features for moves, _ in made])
        return Samples(positions, np.hstack(policies), values)
