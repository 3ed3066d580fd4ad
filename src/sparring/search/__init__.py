"""Batched tree search, for any copyable turn-based game."""
