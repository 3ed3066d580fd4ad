"""A bot for sticks_referee.py. It plays perfectly, or with the argument `greedy` takes all that it may."""

import sys

for line in sys.stdin:
    sticks = int(line)
    print(min(sticks, 3) if "greedy" in sys.argv else sticks % 4 or 1, flush=True)
