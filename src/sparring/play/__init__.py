"""Step a batch of games with an agent in each seat."""
