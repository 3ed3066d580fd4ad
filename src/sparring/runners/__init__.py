"""Place roles on cores."""
