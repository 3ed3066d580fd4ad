import gymnasium
import numpy as np
import pytest

import sparring
from sparring import InputError, State, load_agent, make_game
from sparring.games.adapters.large_images import for_learning
from sparring.games.checking import check_game

ONLY = np.zeros(1, np.int64)
TICTACTOE = "pettingzoo:pettingzoo.classic.tictactoe_v3"
LARGE = {
    "space": "spaces.Box(0, 255, (140, 200, 3), np.uint8)",
    "seen": "np.random.default_rng([self.seed, self.place]).integers(0, 256, (140, 200, 3), np.uint8)",
    "reward": "float(action) * 2**self.place",
}
QUICK = {
    "cores": 1,
    "workers": False,
    "evaluation.games": 2,
    "self_play.games": 2,
    "self_play.round_moves": 4,
}
SMALL_NETWORK = {"network.kind": "mlp", "network.width": 16, "precision": "fp32"}


def seen_by(batch, seat=0):
    return next(iter(batch.observe(ONLY, ONLY + seat).values()))[0]


def test_a_stack_starts_again_with_each_game_and_ends_with_the_last_frame(corridor):
    batch, stacks = make_game(corridor(), frame_stack=3, length=3).batch(1), []
    for _ in range(2):
        batch.reset(ONLY, ONLY.astype(np.uint64))
        stacks.append(seen_by(batch).tolist())
        while not batch.over(0):
            batch.step(ONLY, np.zeros((1, 1, 1), np.float32))
            stacks.append(seen_by(batch).tolist())
    assert stacks == 2 * [[0, 0, 0], [0, 0, 1], [0, 1, 2], [1, 2, 3]]


@pytest.mark.parametrize("name", [TICTACTOE, "pettingzoo:mpe2.simple_adversary_v3", "openspiel:leduc_poker"])
def test_each_seat_stacks_what_it_saw_on_its_own_turns(name, play):
    past = {}
    for plain, stacked in zip(play(make_game(name)), play(make_game(name, frame_stack=2)), strict=True):
        for seat in np.flatnonzero(plain.active[0]).tolist():
            now, both = plain.observe(ONLY, ONLY + seat), stacked.observe(ONLY, ONLY + seat)
            for key, frame in now.items():
                assert np.array_equal(both[key], np.concatenate([past.get(seat, now)[key], frame], axis=1))
            past[seat] = now
    assert len(past) > 1


def test_stacks_follow_copies_and_branches():
    game = make_game("openspiel:tic_tac_toe:frame_stack=2")
    root, tree = State(game, ["4", "0"]).batch, game.batch(2)
    tree.copy(ONLY + 1, root, ONLY, ONLY.astype(np.uint64))
    tree.branch(ONLY, ONLY + 1, np.array([8]))
    assert np.array_equal(seen_by(tree, 1), seen_by(State(game, ["4", "0", "8"]).batch, 1))
    assert not np.array_equal(seen_by(tree, 1), seen_by(State(game, ["8", "0", "4"]).batch, 1))
    assert len(game.spec.symmetries) == 7 and not check_game(game, games=4)


def test_a_search_cannot_deal_again_the_cards_that_stacks_remember():
    assert make_game("openspiel:kuhn_poker").can_redeal
    assert not make_game("openspiel:kuhn_poker:frame_stack=2").can_redeal


def test_an_environment_object_takes_frame_options():
    game = make_game(gymnasium.make("CartPole-v1"), frame_stack=4)
    assert make_game(game.reference).spec.observations["observation"].shape == (16,)


@pytest.mark.parametrize("factory", ["make_env = Own", "def make_env(**options): return Own(**options)"])
def test_an_environment_keeps_a_parameter_of_the_same_name(corridor, factory, play):
    own = "class Own(Corridor):\n    def __init__(self, resize=5): super().__init__(resize)\n"
    game = make_game(corridor(f"{own}{factory}\n"), resize=3, frame_stack=2)
    assert seen_by(list(play(game))[-1]).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [("resize=84", "'resize' needs an image"), ("grey=true", "'grey' needs"), ("frame_stack=0", "1 to 64")],
)
def test_options_that_do_not_suit_the_game_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        make_game(f"gymnasium:CartPole-v1:{options}")


def test_only_a_large_image_with_no_options_is_shrunk_for_learning(corridor):
    def shape(name, **options):
        return for_learning(make_game(name, **options)).spec.observations["observation"].shape

    assert shape(corridor(**LARGE)) == (71, 101, 3)
    assert shape(corridor(**LARGE), resize="none") == (140, 200, 3)
    assert shape(corridor(**LARGE), grey=True) == (140, 200, 1)
    assert shape(corridor(**{key: code.replace("140", "40") for key, code in LARGE.items()})) == (40, 200, 3)


def test_a_runs_frame_options_hold_wherever_its_agent_plays(corridor, tmp_path):
    name, run = corridor(**LARGE), tmp_path / "run"
    sparring.train(
        f"{name}:resize=6x8,grey=true,frame_stack=3", run, steps=16, settings=QUICK | SMALL_NETWORK
    )
    sparring.train(name, run, steps=32, resume=True)
    sparring.train(name, tmp_path / "next", steps=16, settings=QUICK | {"start_from": str(run)})
    assert load_agent(tmp_path / "next").game.spec.observations["observation"].shape == (6, 8, 3)

    own, on_plain = load_agent(f"{run}:temperature=0"), load_agent(f"{run}:temperature=0", name)
    shown = [[], [], []]
    network = own.networks["player"]

    def spy_on(agent, calls):
        def call(features):
            calls.append(features.copy())
            return network(features)

        call.memory_size, call.policy_width = 0, network.policy_width
        agent.networks["player"] = call

    spy_on(own, shown[0])
    state = State(own.game, seed=3)
    while not state.over:
        assert str(own.predict(state.observation)[0]) in state.game.spec.move_names()
        state.play("0")
    for agent, inner, calls in ((own, own, shown[1]), (on_plain, on_plain._agent, shown[2])):
        spy_on(inner, calls)
        plain, memory = State(make_game(name), seed=3), None
        while not plain.over:
            memory = agent.predict(plain.observation, memory=memory)[1]
            plain.play("0")
    assert len(shown[0]) == 5 and np.array_equal(shown[0], shown[1]) and np.array_equal(shown[0], shown[2])
    assert sparring.mean_return(own, games=4) == sparring.mean_return(on_plain, games=4)
    with pytest.raises(InputError, match="was made for"):
        load_agent(run, f"{name}:frame_stack=2")


def test_an_agent_that_learned_a_large_image_as_it_is_keeps_it(corridor, tmp_path):
    name, run = corridor(**LARGE), tmp_path / "run"
    sparring.train(make_game(name), run, steps=8, settings=QUICK | SMALL_NETWORK)
    sparring.train(name, run, steps=16, resume=True)
    for agent in (load_agent(run), load_agent(run, name)):
        assert agent.game.spec.observations["observation"].shape == (140, 200, 3)


def test_many_small_boxes_are_read_and_checked_as_single_ones_are(corridor, play):
    boxes = {
        "space": "spaces.Dict({f'k{n}': spaces.Box(0, 99, (1, 2)) for n in range(8)})",
        "seen": "{f'k{n}': np.array([[n, self.place if self.place < 50 else np.nan]]) for n in range(8)}",
    }
    games = play(make_game(corridor(**boxes), length=60), (0, 1))
    for place in range(50):
        seen = next(games).observe(np.arange(2), np.zeros(2, np.int64))
        assert {key: rows.tolist() for key, rows in seen.items()} == {
            f"k{n}": 2 * [[[n, place]]] for n in range(8)
        }
    with pytest.raises(sparring.SparringError, match=r"observation\['k0'\] holds NaN"):
        list(games)


def test_a_colour_frame_is_not_taken_for_three_grey_ones(corridor):
    spaces = make_game(corridor(**LARGE), grey=True, frame_stack=3).own_spaces(0)
    shown = spaces.read(np.zeros((140, 200, 3), np.uint8), None)
    assert shown.needs_stacking and next(iter(shown.seen.values())).shape[-1] == 1
