"""Dota 2, one against one in the middle lane, through `dotaservice`, with the spaces of `lane`."""
