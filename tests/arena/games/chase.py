"""Two hounds and a fox each name a number at once. The fox escapes if it beats the hounds' sum."""

from sparring import Head, Observation, Role, Seat, Spec, finish


def spec(options):
    def role(choices):
        return Role({"view": Observation((1,))}, {"number": Head(choices)})

    seats = [Seat(0, "hound"), Seat(0, "hound"), Seat(1, "fox")]
    return Spec(seats, {"hound": role(3), "fox": role(6)}, max_steps=1, simultaneous=True)


def fields(options):
    return []


def reset(state, options):
    state.seat = 0


def legal(state, seat, mask, options):
    mask[: 6 if seat == 2 else 3] = True


def step(state, actions, options):
    finish(state, 1 if actions[2, 0] > actions[0, 0] + actions[1, 0] else 0)


def observe(state, seat, view, options):
    view[0] = seat


def scripted(state, seat, options):
    return (5.0 if seat == 2 else 2.0,)
