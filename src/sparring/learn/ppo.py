"""Proximal policy optimisation (Schulman et al., 2017), with generalised advantage estimation."""

from collections.abc import Iterator

import numpy as np
import torch

from sparring.learn.experience import Experience
from sparring.learn.minibatches import shuffled_rows, shuffled_sequences
from sparring.learn.student import Student


def ppo(
    student: Student, experience: Experience, progress: float, generator: np.random.Generator
) -> Iterator[dict[str, float] | None]:
    """Learn from a round. Yields each update's metrics, or None for one that was refused."""
    settings = student.settings
    by_term, round_metrics = student.study(experience)
    targets = experience.values + by_term
    advantages = student.standardised(np.dot(by_term, student.reward_weights), experience.complete)
    for _ in range(settings.epochs):
        if student.network.memory_size:
            deal = shuffled_sequences(
                experience, settings.batch, generator, settings.sequence, settings.burn_in
            )
        else:
            deal = shuffled_rows(experience, settings.batch, generator)
        for minibatch in deal:
            look = student.look(experience, minibatch)
            advantage = student.tensor(advantages[minibatch.rows])
            ratio = (look.log_probabilities - student.tensor(look.rows.log_probabilities)).exp()
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            losses = -torch.minimum(ratio * advantage, clipped * advantage)
            metrics = student.step(look, losses, targets[minibatch.rows], progress)
            yield metrics and metrics | round_metrics | {
                "clip_fraction": (ratio != clipped).float().mean().item()
            }
