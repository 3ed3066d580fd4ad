"""Turn experience into weights."""
