"""Two paddles and a ball, which leaves a paddle more steeply near its ends. No default was tuned on this."""

from sparring import Head, Observation, Role, Seat, Spec, finish, random_float

STEPS, POINTS, REACH, PADDLE_SPEED, BALL_SPEED, STEEPEST = 1000, 5, 0.2, 0.09, 0.08, 0.15


def spec(options):
    role = Role({"table": Observation((6,))}, {"move": Head(3, names=("down", "stay", "up"))})
    traits = {"simultaneous": True, "deterministic": False, "scored": True}
    return Spec([Seat(0), Seat(1)], {"player": role}, max_steps=STEPS, rewards=("points",), **traits)


def fields(options):
    return [("ball", "float64", (4,)), ("paddles", "float64", (2,)), ("points", "int64", (2,))]


def reset(state, options):
    state.ball[0], state.ball[1] = 0, 2 * random_float(state) - 1
    state.ball[2] = BALL_SPEED if random_float(state) < 0.5 else -BALL_SPEED
    state.ball[3] = STEEPEST * (random_float(state) - 0.5)


def legal(state, seat, mask, options):
    mask[:] = True


def step(state, actions, options):
    ball = state.ball
    for seat in range(2):
        state.paddles[seat] = min(max(state.paddles[seat] + PADDLE_SPEED * (actions[seat, 0] - 1), -1), 1)
    ball[0], ball[1] = ball[0] + ball[2], ball[1] + ball[3]
    if abs(ball[1]) > 1:
        ball[1], ball[3] = (2 if ball[1] > 0 else -2) - ball[1], -ball[3]
    if abs(ball[0]) >= 1:
        seat = int(ball[0] > 0)
        offset = (ball[1] - state.paddles[seat]) / REACH
        ball[0], ball[2], ball[3] = 2 * seat - 1, -ball[2], STEEPEST * offset
        if abs(offset) > 1:
            state.rewards[seat, 0], state.rewards[1 - seat, 0] = -1, 1
            state.points[1 - seat] += 1
            reset(state, options)
            if state.points[1 - seat] == POINTS:
                finish(state, 1 - seat)


def observe(state, seat, out, options):
    side = 2 * seat - 1
    out[0], out[1] = side * state.ball[0], state.ball[1]
    out[2], out[3] = side * state.ball[2] / BALL_SPEED, state.ball[3] / STEEPEST
    out[4], out[5] = state.paddles[seat], state.paddles[1 - seat]


def scripted(state, seat, options):
    """Follow the ball as it will be a few steps on."""
    gap = state.ball[1] + 2 * state.ball[3] - state.paddles[seat]
    return (1 if abs(gap) < PADDLE_SPEED / 2 else 2 if gap > 0 else 0,)
