"""Time Stable-Baselines3's `predict`. Read numbers of calls, and print the seconds that each lot took."""

import sys
import time

import torch
from stable_baselines3 import PPO

name, width, depth = sys.argv[1], *map(int, sys.argv[2:])
torch.set_num_threads(1)  # One row is faster on one thread.
layers = {"net_arch": [width] * depth, "activation_fn": torch.nn.ReLU}
model = PPO("MlpPolicy", name, policy_kwargs=layers, device="cpu")
(observation,) = model.env.reset()
for line in sys.stdin:
    began = time.perf_counter()
    for _ in range(int(line)):
        model.predict(observation, deterministic=True)
    print(time.perf_counter() - began, flush=True)
