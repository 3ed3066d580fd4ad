"""Play a submission against `negamax` in kaggle-environments, from alternate seats. Print a line a game."""

import contextlib
import json
import random
import sys

with contextlib.redirect_stdout(None):
    import kaggle_environments

submission, games = sys.argv[1], int(sys.argv[2])
for game in range(games):
    random.seed(game)
    seat, environment = game % 2, kaggle_environments.make("connectx")
    ours = environment.run(["negamax", submission] if seat else [submission, "negamax"])[-1][seat]
    seconds = max(log[seat].get("duration", 0) for log in environment.logs if log and log[seat])
    print(json.dumps({"reward": ours.reward, "status": ours.status, "seconds": seconds}), flush=True)
