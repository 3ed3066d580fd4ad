"""Self-play training, ratings and tournaments for game-playing agents."""
