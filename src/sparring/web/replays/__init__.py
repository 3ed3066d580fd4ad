"""Stored games in the browser."""
