"""Rules, observations, drawings and scripted baselines."""
