"""One game at a time on the real engine, which is a process for each player."""

import os
import secrets
import socket
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import vizdoom

from sparring.games.outside.doom.setup import EngineSetup
from sparring.games.outside.ports import LOOPBACK
from sparring.games.outside.tasks import CopyFailure

_SHARED_FILES = ("ViZDoomSM", "ViZDoomMQCtr", "ViZDoomMQDoom")
_DEATHMATCH_RULES = "-deathmatch +sv_forcerespawn 1 +viz_respawn_delay 0 +viz_nocheat 1"
# A guest's lead shrinks by one in five tics, and a change of map can leave it at three or four.
_TICS_TO_SETTLE = 20
_SECONDS_FOR_A_TIC = 0.02
# Taking all of a player's health is worth half a frag.
_DAMAGE_PER_FRAG = 200


class Engines:
    """The engine of a single-player scenario. It reads and writes its slot of `shared`."""

    def __init__(self, setup: EngineSetup, shared: Mapping[str, np.ndarray], slot: int) -> None:
        self.setup, self.shared, self.slot = setup, shared, slot
        self._mark = f"-sparring{secrets.token_hex(8)}"
        """An argument that the engines ignore. It identifies their processes even while they start."""
        self.players = [_configured(setup, self._mark) for _ in range(setup.players)]
        self.processes: list[psutil.Process] = []
        self.core: int | None = None
        """The one core that the processes may run on, if there is one."""
        self._tics_left = 0

    def start(self) -> None:
        self.each(vizdoom.DoomGame.init)
        self.processes = self._adopt_processes()

    def reset(self) -> None:
        for player in self.players:
            player.set_seed(self.shared["seeds"].item(self.slot))
        self._begin()
        self._tics_left = self.setup.tics
        self._report()

    def step(self) -> None:
        tics = min(self.setup.frame_skip, self._tics_left)
        self._tics_left -= tics
        self._advance(self.shared["buttons"][self.slot].tolist(), tics)
        self._report()

    def kill(self) -> None:
        """End the processes. Any thread may call this, and a call that waits for one then raises."""
        for process in self.processes or self._adopt_processes():
            with suppress(psutil.Error):
                process.kill()

    def each(self, call: Callable[[vizdoom.DoomGame], object]) -> None:
        """Make a call for all players at once, since each waits for the others."""
        with ThreadPoolExecutor(len(self.players)) as threads:
            calls = [threads.submit(call, player) for player in self.players]
            if wait(calls, return_when="FIRST_EXCEPTION").not_done:
                self.kill()
        for made in calls:
            made.result()

    def _begin(self) -> None:
        self.players[0].new_episode()

    def _advance(self, buttons: list[list[float]], tics: int) -> None:
        self.shared["rewards"][self.slot] = self.players[0].make_action(buttons[0], tics)

    def _report(self) -> None:
        """Share what the players see. The engine shows nothing once a game has ended."""
        shared, slot = self.shared, self.slot
        for seat, player in enumerate(self.players):
            state = player.get_state()
            shared["ended"][slot] = state is None
            if state is None:
                return
            shared["screens"][slot, seat] = state.screen_buffer
            if self.setup.variables:
                shared["variables"][slot, seat] = state.game_variables

    def _adopt_processes(self) -> list[psutil.Process]:
        """Find the processes, and unlink their shared files, which then vanish with their last user."""
        found = []
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if self._mark in (words := child.cmdline()):
                    found.append(child)
                    name = words[words.index("+viz_instance_id") + 1]
                    for prefix in _SHARED_FILES:
                        Path("/dev/shm", prefix + name).unlink(missing_ok=True)
        return found


class Deathmatch(Engines):
    """The engines of a network game. The first is the host, and the others are its guests.

    An engine that lacks another's command for a tic polls for it without sleeping, which wastes a whole time
    slice if they share a core. But a guest soon sends its commands one tic ahead. From then on nobody waits,
    provided that each tic is run by the host first and then by the guests. That order also keeps the lead
    at one tic. Engines that skip frames on their own drift apart, and end in a deadlock.
    """

    def start(self) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((LOOPBACK, 0))
            port = probe.getsockname()[1]
        host, *guests = self.players
        bots = Path(vizdoom.root_path, "bots.cfg")
        host.add_game_args(f"-host {len(self.players)} -port {port} -netmode 0 {_DEATHMATCH_RULES}")
        for guest in guests:
            guest.add_game_args(f"-join {LOOPBACK}:{port}")
        for player in self.players:
            player.add_game_args(f"+viz_bots_path {bots}")
        super().start()
        self._settle()

    def _begin(self) -> None:
        self.each(vizdoom.DoomGame.new_episode)
        # After a change of map, the engine would bring its bots back only one by one, and slowly.
        for command in ["removebots", *["addbot"] * self.setup.bots] if self.setup.bots else ():
            self.players[0].send_game_command(command)
        self._settle()
        # A player may have been killed by another's arrival, before anyone could act.
        self._counts, self.shared["frags"][self.slot] = self._count(), 0

    def _settle(self) -> None:
        """Run idle tics in order, but start the guests anyway if the host turns out to wait for them."""
        host, *guests = self.players
        if len({player.get_episode_time() for player in self.players}) > 1:
            raise CopyFailure("the players' engines fell out of step")
        for player in self.players:
            player.set_action([0] * self.setup.buttons)
        with ThreadPoolExecutor(len(self.players)) as threads:
            for tic in range(1, _TICS_TO_SETTLE + 1):
                renders = tic == _TICS_TO_SETTLE
                first = threads.submit(host.advance_action, 1, renders)
                wait([first], _SECONDS_FOR_A_TIC)
                for made in [first, *(threads.submit(guest.advance_action, 1, renders) for guest in guests)]:
                    made.result()

    def _advance(self, buttons: list[list[float]], tics: int) -> None:
        host, *guests = players = self.players
        for guest, held in zip(guests, buttons[1:], strict=True):
            guest.set_action(held)
        # The guests' commands take effect a tic late, so the host's wait as long.
        host_acts_at = min(len(guests), 1, tics - 1)
        for tic in range(tics):
            if tic == host_acts_at:
                host.set_action(buttons[0])
            for player in players:
                player.advance_action(1, tic == tics - 1)
        before, self._counts = self._counts, self._count()
        rewards = self._counts - before
        rewards[:, 2:] = rewards[:, 2:].clip(-1, 1)  # The engine has blows that do a million points.
        self.shared["rewards"][self.slot] = rewards
        self.shared["frags"][self.slot] += rewards[:, 0].astype(np.int32)

    def _count(self) -> np.ndarray:
        """Give `[players, terms]`, the running total of each of `DEATHMATCH_TERMS`."""
        read, variable = vizdoom.DoomGame.get_game_variable, vizdoom.GameVariable
        everyone = sum(self.players[0].get_server_state().players_frags)
        rivals = max(1, self.setup.players + self.setup.bots - 1)
        counts = []
        for player in self.players:
            frags = read(player, variable.FRAGCOUNT)
            dealt, taken = read(player, variable.DAMAGECOUNT), read(player, variable.DAMAGE_TAKEN)
            counts.append(
                [frags, (frags - everyone) / rivals, dealt / _DAMAGE_PER_FRAG, -taken / _DAMAGE_PER_FRAG]
            )
        return np.array(counts)


def _configured(setup: EngineSetup, mark: str) -> vizdoom.DoomGame:
    player = vizdoom.DoomGame()
    player.load_config(setup.config)
    player.add_game_args(mark)
    player.set_mode(vizdoom.Mode.PLAYER)
    player.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    player.set_screen_format(vizdoom.ScreenFormat.RGB24)
    player.set_doom_config_path(os.devnull)
    # The batch keeps the time, because the engine would not show the last frame of a game that timed out.
    player.set_episode_timeout(0)
    for switch in (
        player.set_window_visible,
        player.set_console_enabled,
        player.set_sound_enabled,
        player.set_render_all_frames,
        player.set_audio_buffer_enabled,
        player.set_automap_buffer_enabled,
        player.set_depth_buffer_enabled,
        player.set_labels_buffer_enabled,
    ):
        switch(False)
    return player
