"""IMPALA's V-trace (Espeholt et al., 2018), and AlphaStar's UPGO: learning from older weights' games."""

from collections.abc import Iterator

import numpy as np

from sparring.learn import returns
from sparring.learn.experience import NO_ROW, Experience
from sparring.learn.minibatches import Packed, shuffled_sequences
from sparring.learn.student import Student


def vtrace(
    student: Student, experience: Experience, progress: float, generator: np.random.Generator
) -> Iterator[dict[str, float] | None]:
    """Learn from a round. Yields each update's metrics, or None for one that was refused."""
    settings, weights = student.settings, student.reward_weights
    round_metrics = student.study(experience)[1]
    cuts = settings.sequence, settings.burn_in
    for _ in range(settings.epochs):
        for minibatch in shuffled_sequences(experience, settings.batch, generator, *cuts, looks_ahead=True):
            assert minibatch.sizes is not None
            look, following = student.look(experience, minibatch), Packed(*minibatch[:2]).following
            # The row that a sequence looks ahead to only lends its value.
            complete = look.rows.complete & ((following != NO_ROW) | (look.rows.following == NO_ROW))
            look = look._replace(rows=(rows := look.rows._replace(complete=complete)))
            values = look.values[-1].detach().cpu().numpy()
            log_ratios = look.log_probabilities.detach().cpu().numpy() - rows.log_probabilities
            ratios = np.exp(np.minimum(log_ratios, np.float32(np.log(settings.largest_ratio))))
            targets, by_term = returns.vtrace(
                rows.rewards, rows.discounts, values, following, complete, settings.trace_decay, ratios
            )
            advantages = np.dot(by_term, weights)
            if settings.upgo_weight:
                rewards, expected = np.dot(rows.rewards, weights), np.dot(values, weights)
                upgoing = returns.upgo(rewards, rows.discounts, expected, following, complete)
                advantages += settings.upgo_weight * ratios * (upgoing - expected)
            losses = (
                -student.tensor(student.standardised(advantages, complete, centred=False))
                * look.log_probabilities
            )
            metrics = student.step(look, losses, targets, progress)
            capped = float((log_ratios[complete] > np.log(settings.largest_ratio) + 1e-4).mean())
            yield metrics and metrics | round_metrics | {"clip_fraction": capped}
