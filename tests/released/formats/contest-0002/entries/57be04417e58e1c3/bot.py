def act(turn):
    return turn['legal'][len(turn['legal']) // 2]
