"""Stable-Baselines3's PPO on ViZDoom's `basic`, for `training/pixels/sb3`. It prints its steps a second.

The argument is JSON: the sizes of sparring's run, and one of the layouts that the case tries.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import gymnasium
import numpy as np
import torch
import vizdoom
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from torch import nn


class Basic(gymnasium.Env):
    """The engine renders its smallest screen, and in grey, which is the least work for Python."""

    def __init__(self, run):
        self.run, self.game = run, vizdoom.DoomGame()
        self.game.load_config(str(Path(vizdoom.scenarios_path, "basic.cfg")))
        self.game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        self.game.set_screen_format(vizdoom.ScreenFormat.GRAY8)
        self.game.set_doom_config_path(os.devnull)
        self.game.set_window_visible(False)
        self.game.init()
        screen = spaces.Box(0, 255, (1, run.height, run.width), np.uint8)
        self.observation_space = spaces.Dict(screen=screen, variables=spaces.Box(0, 1, (1,)))
        self.action_space = spaces.MultiDiscrete([3, 2])

    def reset(self, seed=None, options=None):
        self.game.new_episode()
        return self._observe(), {}

    def step(self, action):
        strafe, attack = action.tolist()
        reward = self.game.make_action([strafe == 1, strafe == 2, attack], self.run.frame_skip)
        return self._observe(), reward / 100, self.game.is_episode_finished(), False, {}

    def close(self):
        self.game.close()

    def _observe(self):
        if state := self.game.get_state():
            screen = cv2.resize(
                state.screen_buffer, (self.run.width, self.run.height), None, 0, 0, cv2.INTER_AREA
            )
            self._seen = {"screen": screen[None], "variables": np.float32(state.game_variables / 50)}
        return self._seen


class Body(BaseFeaturesExtractor):
    """This is sparring's network. Its tensors have their channels last, which is quicker in oneDNN."""

    def __init__(self, observation_space, run):
        super().__init__(observation_space, run.layers[-1][1])
        self.convolve, self.mix, self.bf16 = nn.Sequential(), nn.Sequential(), run.bf16
        for stack, kind, shapes in (self.convolve, nn.Conv2d, run.kernels), (self.mix, nn.Linear, run.layers):
            for shape in shapes:
                stack.extend([kind(*shape), nn.ReLU(inplace=True)])

    def forward(self, seen):
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            cells = self.convolve(seen["screen"].contiguous(memory_format=torch.channels_last))
            return self.mix(torch.cat([cells.flatten(1), seen["variables"]], dim=1)).float()


def steps_per_second(run):
    torch.set_num_threads(run.threads)
    torch.distributions.Distribution.set_default_validate_args(False)
    cv2.setNumThreads(0)
    makers = [partial(Basic, run)] * run.games
    with closing(SubprocVecEnv(makers, "fork") if run.subprocesses else DummyVecEnv(makers)) as games:
        policy = {"features_extractor_class": Body, "features_extractor_kwargs": {"run": run}, "net_arch": []}
        model = PPO(
            "MultiInputPolicy",
            games,
            learning_rate=0,
            n_steps=run.round_moves,
            batch_size=run.batch,
            n_epochs=run.epochs,
            policy_kwargs=policy | {"optimizer_kwargs": {"fused": True}},
            seed=0,
            device="cpu",
        )
        model.policy.to(memory_format=torch.channels_last)
        model.set_logger(Logger(None, []))
        play_round = partial(
            model.learn, run.games * run.round_moves, reset_num_timesteps=False, log_interval=None
        )
        play_round()
        began, before = time.perf_counter(), model.num_timesteps
        while (spent := time.perf_counter() - began) < run.seconds:
            play_round()
        return (model.num_timesteps - before) / spent


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
    ):  # The engine makes a folder where it starts.
        print(steps_per_second(SimpleNamespace(**json.loads(sys.argv[1]))))
