"""Any slow Python game, played in a process of its own."""

from sparring.games.workers.game import WorkerGame

__all__ = ["WorkerGame"]
