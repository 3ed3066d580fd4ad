"""Launch, isolate and reap other programs."""
