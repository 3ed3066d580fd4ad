"""The Unity tank build's side of its protocol: `unity_build.py LOG FAULT PORT`.

As in the build, settings come from `Assets/config.json`, a tank drives by its stick however long that is,
a gun fires above a threshold, and a state holds the sticks, and bullets' velocities times their speed.
Here a bullet waits at the muzzle, and a trigger wins the game, unless the fault is `harmless`.

Like the build, this indents its JSON, and takes each read for one message. It splits and joins its own
messages in turn. A fault strikes one copy, once.
"""

import json
import math
import os
import socket
import sys
import time
from pathlib import Path

log, fault, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
config = json.loads(Path("Assets/config.json").read_text())
tick, ticks = config["ai_fixedDeltaTime"], config["ai_actionFreq"]
DEAD_ZONE = 0.1


class Tank:
    def __init__(self, x, y):
        self.place, self.barrel, self.bullets = [x, y], 0.0, []
        self.stick, self.aim = [0, 0], [0, 0]

    def obey(self, action):
        """Returns whether it fires."""
        self.stick, self.aim = action[:2], action[2:4]
        if math.hypot(*self.stick) > DEAD_ZONE:
            stride = config.get("player_speed", 3) * tick * ticks
            self.place = [at + way * stride for at, way in zip(self.place, self.stick, strict=True)]
        if math.hypot(*self.aim) > DEAD_ZONE:
            self.barrel = math.atan2(self.aim[1], self.aim[0])
        if fires := action[4] > config.get("player_triggerThreshold", 0.5):
            pace = config.get("bullet_speed", 15) ** 2 * tick
            self.bullets = [*self.place, pace * math.cos(self.barrel), pace * math.sin(self.barrel)]
        return fires

    def values(self):
        return [*self.place, *self.stick, *self.aim, *self.bullets, *[-100] * (20 - len(self.bullets))]


def send(*messages):
    data = "".join(json.dumps(message, indent=2) for message in messages).encode()
    for part in (data[:7], data[7:-9], data[-9:]):
        connection.sendall(part)
        time.sleep(0.001)


def state():
    values = [value for tank in tanks for value in tank.values()]
    return {"state": values[:-1] if fault == "short" else values}


def strikes(kind):
    if fault != kind:
        return False
    try:
        log.with_suffix(".struck").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


connection = socket.create_server(("127.0.0.1", port)).accept()[0]
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
playing = False
while data := connection.recv(65536):
    request = json.loads(data)
    with log.open("a") as file:
        print(*request, file=file)
    if "restart" in request:
        playing = False
        send({"restarting": True})
    elif "start" in request:
        assert not playing
        playing, tanks = True, [Tank(-4.5, 0.5), Tank(4.5, -1.5)]
        ticks_left = math.ceil(config.get("game_maxTime", 60) / tick) - ticks  # Its clock is already running.
        send({"starting": True}, state())
    elif "end" in request:
        assert not playing
        send({"ending": True})
        break
    else:
        assert playing
        if strikes("crash"):
            os.kill(os.getpid(), 9)
        if strikes("hang"):
            time.sleep(600)
        firing = [seat for seat, key in enumerate("12") if tanks[seat].obey(request[key])]
        hits, ticks_left = [] if fault == "harmless" else firing, ticks_left - ticks
        playing = not hits and ticks_left > 0
        send(state() | ({} if playing else {"done": True, "winner": hits[0] if len(hits) == 1 else -1}))
