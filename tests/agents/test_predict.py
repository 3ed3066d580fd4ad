"""An agent in the user's own loop, and a function as an agent."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.games.adapters.actions import Actions
from sparring.games.seeds import derive

gymnasium = pytest.importorskip("gymnasium")
SMALL = {"network.width": 16, "cores": 1, "evaluation.games": 0, "workers": False, "self_play.games": 8}


def trained(directory, game, **more):
    return sparring.load_agent(sparring.train(game, directory, steps=1200, settings=SMALL | more))


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("run"), "gymnasium:Pendulum-v1")


def own_loop(agent, name, games):
    env, returns = gymnasium.make(name), []
    for seed in derive(0, np.arange(games)).tolist():
        (observation, _), memory, total, over = env.reset(seed=seed % 2**31), None, 0, False
        while not over:
            action, memory = agent.predict(observation, memory=memory)
            assert action in env.action_space
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + reward, terminated or truncated
        returns.append(total)
    return np.mean(returns)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"network.memory": "gru"}),
        ("Pendulum-v1", {"self_play.frame_skip": 3}),
        ("Blackjack-v1", {}),
    ],
)
def test_gymnasiums_own_loop_gets_the_return_of_eval(tmp_path, name, more):
    agent = trained(tmp_path, f"gymnasium:{name}", **more)
    assert own_loop(agent, name, 4) == pytest.approx(sparring.mean_return(agent, games=4), rel=1e-4)


def test_a_batch_gets_each_rows_own_action(pendulum):
    observations = np.random.default_rng(0).uniform(-1, 1, (5, 3))
    actions, memory = pendulum.predict(observations)
    assert actions.shape == (5, 1) and memory is None
    np.testing.assert_allclose(actions, [pendulum.predict(row.tolist())[0] for row in observations])


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (np.zeros(4), r"has shape \(4,\), but should have \(3,\), or \(rows, 3\)"),
        (np.zeros((0, 3)), "at least one"),
        ([0, np.nan, 0], "NaN"),
        ("abc", "should hold numbers"),
        ([[0, 1], [2]], "not an array"),
        ((np.zeros(3), {}), "Unpack what reset"),
    ],
)
def test_a_bad_observation_gets_one_message(pendulum, observation, cause):
    with pytest.raises(sparring.InputError, match=cause):
        pendulum.predict(observation)


def test_a_search_agents_network_answers_alone_within_the_mask():
    agent, state = sparring.load_agent("pretrained"), sparring.State("connect4", "445566")
    assert agent.predict(state.observation, state.mask)[0] in (2, 6)
    assert agent.predict(state.observation, [0, 1, 0, 0, 0, 0, 0]) == (1, None)
    for mask, cause in [([0] * 7, "allows no action"), ([1] * 6, "the mask has shape")]:
        with pytest.raises(sparring.InputError, match=cause):
            agent.predict(state.observation, mask)
    for name in ("mcts", "scripted"):
        with pytest.raises(sparring.InputError, match="needs the whole state"):
            sparring.load_agent(name, "connect4").predict(state.observation)


@pytest.mark.parametrize("game", ["connect4", "volley", "tanks", "hunt", "lane"])
def test_an_agent_plays_in_pettingzoos_loop(game):
    env, agent = sparring.to_pettingzoo(game), sparring.load_agent("random", game)
    env.reset(seed=0)
    for name in env.agent_iter(40):
        observation, _, terminated, truncated, info = env.last()
        action = (
            agent.predict(observation, info.get("action_mask"), seat=name)[0]
            if not (terminated or truncated)
            else None
        )
        assert action is None or action in env.action_space(name)
        env.step(action)
        assert not env._forfeited


def test_unlike_seats_must_be_named():
    with pytest.raises(sparring.InputError, match="needs seat="):
        sparring.load_agent("random", "hunt").predict({})


def test_openspiels_own_tensor_is_an_observation(tmp_path):
    pyspiel = pytest.importorskip("pyspiel")
    agent = trained(tmp_path, "openspiel:tic_tac_toe", algo="ppo")
    theirs, ours = pyspiel.load_game("tic_tac_toe").new_initial_state(), sparring.State(agent.game)
    while not theirs.is_terminal():
        move, _ = agent.predict(
            theirs.observation_tensor(), theirs.legal_actions_mask(), seat=theirs.current_player()
        )
        assert str(move) == agent.choose(ours)
        theirs.apply_action(move)
        ours.play(move)


def test_the_rows_of_a_memory_can_start_again(tmp_path):
    gentle = {"network.memory": "gru", "learn.learning_rate": 1e-4}
    agent, rows = trained(tmp_path, "gymnasium:Pendulum-v1", **gentle), np.ones((2, 3))
    first, memory = agent.predict(rows)
    memory.reset([False, True])
    second, _ = agent.predict(rows, memory=memory)
    assert second[1] == first[1] and second[0] != first[0]
    with pytest.raises(sparring.InputError, match="for as many rows"):
        agent.predict(rows[0], memory=memory)


@given(st.integers(0, 1000))
def test_an_environments_action_survives_the_way_there_and_back(seed):
    spaces = gymnasium.spaces
    parts = spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 4]), spaces.Box(-3, 5, (2,), np.int64)
    space = spaces.Dict(parts=spaces.Tuple(parts), push=spaces.Box(0, 8, (2, 2)), seed=seed)
    actions, action = Actions(space), space.sample()
    again = actions.decode(actions.encode(action))
    np.testing.assert_allclose(spaces.flatten(space, again), spaces.flatten(space, action), atol=1e-5)


def test_a_function_of_the_observation_plays_in_the_environments_units():
    def swing(observation):
        return np.array([2.0 * np.sign(observation[2])], np.float32)

    agent = sparring.load_agent(swing, "gymnasium:Pendulum-v1")
    assert agent.predict([1, 0, -3])[0] == -2
    assert own_loop(agent, "Pendulum-v1", 2) == pytest.approx(sparring.mean_return(agent, games=2), rel=1e-4)


def test_functions_meet_in_a_tournament_under_their_names():
    def leftmost(observation, mask):
        return mask.argmax()

    def centre(turn):
        return min(turn["legal"], key=lambda column: abs(int(column) - 4))

    result = sparring.tournament("connect4", [leftmost, centre, "random"], games=40)
    assert not result.forfeits and result.players[-1].name == "random"
    assert {player.name for player in result.players} == {"leftmost", "centre", "random"}


@pytest.mark.filterwarnings("ignore::sparring.errors.SparringWarning")
def test_a_functions_bad_move_forfeits_and_its_exception_is_named():
    assert sparring.match("connect4", lambda observation: "up", "random", 2).forfeits == 2
    assert sparring.match("connect4", lambda observation: 9, "random", 2).forfeits == 2
    with pytest.raises(sparring.SparringError, match=r"lambda failed: .*ZeroDivisionError"):
        sparring.match("connect4", lambda observation: 1 / 0, "random", 2)
