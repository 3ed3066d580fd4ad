"""The shortest kind of bot: one function. It wins or blocks at Connect 4 if it can, else plays at random.

sparring check examples/bots/lookahead.py --game connect4
sparring match connect4 examples/bots/lookahead.py random --games 100
"""

import random


def act(turn):
    state = turn["state"]
    opponent = "O" if state["you"] == "X" else "X"
    for disc in (state["you"], opponent):
        for move in turn["legal"]:
            if completes_a_line(state["board"], int(move) - 1, disc, state["k"]):
                print(f"step {turn['step']}: column {move} completes a line of {disc}")  # Goes to the log.
                return move
    return random.choice(turn["legal"])  # sparring seeds `random` for each game.


def completes_a_line(board, column, disc, length):
    row = max(row for row in range(len(board)) if board[row][column] == ".")

    def run(down, right):
        y, x, found = row + down, column + right, 0
        while 0 <= y < len(board) and 0 <= x < len(board[0]) and board[y][x] == disc:
            y, x, found = y + down, x + right, found + 1
        return found

    directions = ((0, 1), (1, 0), (1, 1), (1, -1))
    return any(1 + run(down, right) + run(-down, -right) >= length for down, right in directions)
