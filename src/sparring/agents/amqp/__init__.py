"""The bot protocol of rl_tournament, in both directions. docs/rl-tournament.md describes it."""
