"""The built-in games: each module or package here is one, written as a user would write it."""
