def act(turn):
    return turn['legal'][0]
