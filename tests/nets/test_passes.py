import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring import Head, Observation, Role, Seat, Spec
from sparring.algorithms.optim.optimiser import Optimiser
from sparring.errors import DivergedError
from sparring.nets.cpu.gemm import HAS_INT16_PAIRS
from sparring.nets.engines import best_pass, can_fuse
from sparring.nets.flat import FlatWeights
from sparring.nets.growing import add_cell_targets, add_value_terms
from sparring.nets.hardware import place
from sparring.nets.inference import Inference
from sparring.nets.network import build_networks
from sparring.nets.passes import TorchPass
from sparring.nets.settings import NetworkSettings

CPU = place("cpu", "fp32")
CUDA = pytest.param(
    "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)


def random_network(observations, heads, largest=(), backgrounds=(), **settings):
    spec = Spec([Seat(0)], {"player": Role(observations, heads)}, rewards=("a", "b"))
    network = build_networks(spec, NetworkSettings(**settings), False, 0, dict(largest), dict(backgrounds))[
        "player"
    ]
    generator = torch.Generator().manual_seed(0)
    for name, weight in network.named_parameters():
        if "head" in name or name == "spread":
            torch.nn.init.normal_(weight, std=0.3, generator=generator)
    network.value_head.mean[:], network.value_head.scale[:] = torch.tensor([3, -1]), torch.tensor([2, 0.5])
    return network


@given(
    sizes=st.tuples(st.integers(1, 140), st.integers(1, 80), st.integers(1, 150), st.integers(0, 3)),
    rows=st.integers(1, 210),
    continuous=st.booleans(),
    dtype=st.sampled_from([np.uint8, np.float32]),
    for_search=st.booleans(),
)
@pytest.mark.parametrize("kind", ["mlp", "residual"])
def test_the_fused_passes_give_torchs_outputs_and_gradients_at_any_size(
    kind, sizes, rows, continuous, dtype, for_search
):
    inputs, moves, width, depth = sizes
    heads = {"move": Head(moves)} | ({"push": Head(2, "continuous")} if continuous else {})
    seen, largest = {"seen": Observation((inputs,))}, {"seen": np.arange(inputs) % 4}
    network = random_network(seen, heads, largest, kind=kind, width=width, depth=depth)
    if for_search:
        network.for_search, network.value_head.mean[:], network.value_head.scale[:] = True, 0, 1
    assert_as_torch(network, np.random.default_rng(rows).integers(3, size=(300, inputs)).astype(dtype), rows)


@given(
    size=st.tuples(st.sampled_from([64, 80, 144]), st.integers(2, 3)),
    rows=st.integers(1, 210),
    scale=st.sampled_from([1e-8, 1, 1e4]),
)
@pytest.mark.parametrize("kind", ["mlp", "residual"])
def test_the_passes_in_int16_give_nearly_the_gradients_of_fp32_at_any_scale(kind, size, rows, scale):
    seen, heads = {"seen": Observation((30,))}, {"move": Head(7)}
    network = random_network(seen, heads, kind=kind, width=size[0], depth=size[1])
    if kind == "mlp":  # A ReLU on the point of opening would change a gradient by far more than the rounding.
        for layer in network.body.layers:
            layer.weight.data.abs_()
    weights, generator = FlatWeights(network), np.random.default_rng(rows)
    features = generator.integers(3, size=(rows, 30), dtype=np.uint8)
    above, gradients = (
        np.float32(scale * generator.normal(size=(rows, 9))),
        torch.ones(2, len(weights.values)),
    )
    for gradient, placement in zip(gradients, (CPU, place("cpu", "int16")), strict=True):
        network_pass = best_pass(network, weights, gradient, placement)
        network_pass.begin()
        for count in (rows, rows // 2 + 1):
            network_pass.forward(features, np.arange(count))
            network_pass.backward(above[:count])
        network_pass.finish()
    error = (gradients[1] - gradients[0]).norm() / gradients[0].norm()
    assert error < 2e-3
    assert (error > 0) == HAS_INT16_PAIRS


@given(
    sizes=st.tuples(st.integers(1, 12), st.integers(1, 90), st.integers(1, 150), st.integers(0, 2)),
    vectors=st.tuples(st.integers(0, 20), st.integers(0, 3)),
    pointers=st.integers(0, 2),
    rows=st.integers(1, 210),
)
def test_the_entity_pass_gives_torchs_outputs_and_gradients_at_any_size(sizes, vectors, pointers, rows):
    (slots, inputs, width, depth), (before, after), generator = sizes, vectors, np.random.default_rng(rows)
    seen = {"before": Observation((before,))} if before else {}
    seen["units"] = Observation((slots, inputs), kind="entities")
    seen |= {"after": Observation((after,))} if after else {}
    heads = {"push": Head(2, "continuous"), "move": Head(3)}
    heads |= {f"at{index}": Head(slots, "pointer", target="units") for index in range(pointers)}
    largest = {name: 1 + generator.integers(4, size=space.shape) for name, space in seen.items()}
    network = random_network(seen, heads, largest, kind="entity", width=width, depth=depth)
    units = generator.normal(size=(300, slots, inputs)) * (generator.random((300, slots, 1)) < 0.5)
    units[::3, -1] = units[::3, 0]
    parts = generator.normal(size=(300, before)), units.reshape(300, -1), generator.normal(size=(300, after))
    assert_as_torch(network, np.concatenate(parts, axis=1, dtype=np.float32), rows)


@pytest.mark.parametrize("kind", ["mlp", "pixels"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_an_images_background_is_taken_off_whether_nothing_or_all_moves(kind, dtype):
    generator, seen = np.random.default_rng(0), {"seen": Observation((11, 13, 3), "uint8", "image")}
    still, largest = generator.integers(9, size=(11, 13, 3)), {"seen": np.full((11, 13, 3), [9, 5, 7])}
    network = random_network(seen, {"move": Head(3)}, largest, {"seen": still}, kind=kind, width=20, depth=2)
    moving = generator.random((300, still.size)) < generator.choice([0, 0.05, 0.9], (300, 1))
    features = np.where(moving, generator.integers(9, size=moving.shape), still.ravel()).astype(dtype)
    assert (network.input(torch.from_numpy(features).float()).numpy()[~moving] == 0).all()
    assert_as_torch(network, features, 100)


def board_network(shape, moves, seed=0, **settings):
    seen = {"seen": Observation(shape, kind="planes")}
    largest = {"seen": np.broadcast_to(1 + np.arange(shape[0])[:, None, None] % 3, shape)}
    network = random_network(seen, {"move": Head(moves)}, largest, kind="conv", **settings)
    return network, np.random.default_rng(seed).normal(size=(300, np.prod(shape))).astype(np.float32)


BOARDS = st.tuples(st.integers(1, 18), st.integers(1, 10), st.integers(1, 10))


@given(
    shape=BOARDS,
    size=st.tuples(st.integers(1, 40), st.integers(0, 2)),
    moves=st.tuples(st.sampled_from([0, 1, 7]), st.integers(1, 2)),
    targets=st.sampled_from([None, 0, 2]),
    rows=st.integers(1, 11),
)
def test_the_board_pass_gives_torchs_outputs_and_gradients_at_any_size(shape, size, moves, targets, rows):
    cells, (width, depth) = shape[1] * shape[2], size
    network, features = board_network(
        shape, moves[0] * cells + moves[1], width=width, depth=depth, cell_moves=True
    )
    if targets is not None:
        network.for_search, network.value_head.mean[:], network.value_head.scale[:] = True, 0, 1
        add_value_terms(network, targets * cells)
        add_cell_targets(network, targets)
        for weight in network.cell_target_head.parameters() if targets else ():
            weight.data = torch.linspace(-1, 1, weight.numel()).view(weight.shape)
    assert_as_torch(network, features, rows)


@given(
    shape=BOARDS, width=st.integers(8, 70), scale=st.sampled_from([1e-3, 1, 1e3]), is_extreme=st.booleans()
)
def test_int16_stays_close_to_fp32_at_any_scale_and_never_overflows(shape, width, scale, is_extreme):
    network, features = board_network(shape, shape[1] * shape[2], width=width, depth=width % 3)
    network.for_search, features = True, scale * features[:7]
    if (
        is_extreme
    ):  # Equal weights and equal inputs give the largest sums, and a chequerboard the largest points.
        for layer in (network.body.stem, *(block[0] for block in network.body.blocks[:1])):
            layer.weight.data[:] = 0.01
        features[0], features[1] = scale, scale * (-1) ** np.indices(shape)[1:].sum(axis=0).ravel()
    exact, quick = (Inference(network, placement) for placement in (CPU, place("cpu")))
    logits, expected = quick(features)[:, :-2], exact(features)[:, :-2]
    assert np.abs(logits - expected).max() < 0.05 * max(np.abs(expected).max(), 1)
    assert (logits != expected).any() == HAS_INT16_PAIRS
    assert (quick(features[3:4]) == quick(features)[3]).all()


def test_int16_keeps_a_plane_of_stones_beside_a_plane_that_counts_thousands():
    network, features = board_network((2, 8, 8), 64, width=16, depth=1)
    network.for_search, network.input.scale[64:] = True, 1 / 5000
    features = np.hstack([features[:4, :64] > 0, np.full((4, 64), 5000)], dtype=np.float32)
    exact, quick = (Inference(network, placement)(features) for placement in (CPU, place("cpu")))
    assert np.abs(quick - exact).max() < 0.05 * np.abs(exact[0] - exact[1]).max()


@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("layer", ["stem", "squeeze"])
def test_a_board_network_that_has_diverged_is_noticed(precision, layer):
    network, features = board_network((2, 5, 5), 25, width=8, depth=1)
    network.for_search, getattr(network.body, layer).weight.data[0, 0, 0, 0] = True, np.nan
    with pytest.raises(DivergedError):
        Inference(network, place("cpu", precision))(features[:2])


SIDES = st.tuples(st.integers(1, 37), st.integers(1, 37), st.integers(1, 7))


def image_network(shapes, vectors=(0, 0), dtype=np.uint8, heads=None, **settings):
    """The first shape is an image's, and a second is that of some planes."""
    generator, (before, after) = np.random.default_rng(0), vectors
    seen = {"before": Observation((before,))} if before else {}
    seen["screen"] = Observation(shapes[0], "uint8", "image")
    seen |= {"map": Observation(shapes[1][::-1], kind="planes")} if shapes[1:] else {}
    seen |= {"after": Observation((after,))} if after else {}
    largest = {
        name: np.broadcast_to(generator.integers(99, 255, space.shape[-1]), space.shape)
        for name, space in seen.items()
    }
    still = {"screen": generator.integers(256, size=shapes[0])}
    heads = heads or {"move": Head(3), "push": Head(2, "continuous")}
    network = random_network(seen, heads, largest, still, kind="conv", **settings)
    return network, generator.integers(256, size=(300, len(network.input.scale)), dtype=np.uint8).astype(
        dtype
    )


@given(
    shapes=st.lists(SIDES, min_size=1, max_size=2),
    vectors=st.tuples(st.integers(0, 20), st.integers(0, 3)),
    size=st.tuples(st.integers(1, 70), st.integers(0, 2)),
    dtype=st.sampled_from([np.uint8, np.float32]),
    rows=st.integers(1, 9),
)
def test_the_image_pass_gives_torchs_outputs_and_gradients_at_any_size(shapes, vectors, size, dtype, rows):
    assert_as_torch(*image_network(shapes, vectors, dtype, width=size[0], depth=size[1]), rows)


def test_an_image_networks_row_depends_on_no_other_and_a_wrong_size_is_refused():
    network, features = image_network([(60, 80, 3)], (2, 0), width=20, depth=1)
    predict = Inference(network, CPU)
    assert (predict(features[:7])[4] == predict(features[4:5])).all()
    assert predict(features[:0]).shape == (0, 9)
    with pytest.raises(ValueError, match="14402 features"):
        predict(features[:1, 1:])


@pytest.mark.parametrize("name", ["body.encoders.0.layers.0.weight", "recurrence.layer.weight_hh_l0"])
def test_a_recurrent_image_network_that_has_diverged_is_noticed(name):
    network, features = image_network([(9, 9, 1)], width=8, depth=1, memory="gru")
    network.get_parameter(name).data[0] = np.nan
    with pytest.raises(DivergedError):
        Inference(network, CPU)(features[:2], np.zeros((2, 8), np.float32))


def recurrent_network(body, memory, width):
    if body == "image":
        return image_network([(11, 14, 3)], (0, 2), width=width, depth=1, memory=memory)
    if body == "board":
        return board_network((2, 3, 4), 25, width=width, depth=1, memory=memory, cell_moves=True)
    seen = {"seen": Observation((4, 3), kind="entities") if body == "entity" else Observation((12,))}
    heads = {"move": Head(3), "push": Head(2, "continuous")}
    network = random_network(seen, heads, kind=body, width=width, depth=1, memory=memory)
    return network, np.random.default_rng(0).normal(size=(300, 12)).astype(np.float32)


@given(
    body=st.sampled_from(["image", "board", "mlp", "residual", "entity"]),
    width=st.integers(1, 50),
    lengths=st.lists(st.integers(1, 6), min_size=1, max_size=9),
    scale=st.sampled_from([1, 10]),
)
@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_a_compiled_body_with_memory_gives_torchs_outputs_and_gradients(memory, body, width, lengths, scale):
    network, features = recurrent_network(body, memory, width)
    network.recurrence.layer.weight_ih_l0.data *= scale  # This saturates many gates.
    sizes = (np.array(lengths) > np.arange(max(lengths))[:, None]).sum(axis=1)
    weights, generator = FlatWeights(network), np.random.default_rng(width)
    first = generator.normal(size=(len(lengths), network.memory_size)).astype(np.float32)
    rows, gradients = generator.permutation(300)[: sum(lengths)], torch.ones(2, len(weights.values))
    above = generator.normal(size=(len(rows), network.policy_width + 2)).astype(np.float32)
    passes = best_pass(network, weights, gradients[0], CPU), TorchPass(network, weights, gradients[1], CPU)
    outputs = []
    for network_pass in passes:
        network_pass.begin()
        for times in (1, len(sizes)):
            count = sizes[:times].sum()
            outputs.append(network_pass.forward(features, rows[:count], torch.tensor(first), sizes[:times]))
            network_pass.backward(above[:count])
        network_pass.finish()
    assert np.allclose(outputs[1], outputs[3], atol=1e-3)
    for weight in weights.parameters:
        found, wanted = (weights.part(gradient, weight) for gradient in gradients)
        assert (found - wanted).norm() <= 1e-3 * wanted.norm() + 1e-3
    last = network(torch.tensor(features[rows]).float(), torch.tensor(first), torch.tensor(sizes)).memory
    assert np.allclose(passes[0].memory, last.detach(), atol=1e-4)
    predict, steps = Inference(network, CPU), np.split(rows, np.cumsum(sizes)[:-1])
    played = [predict(features[step], first[: len(step)]) for step in steps]
    assert np.allclose(np.concatenate(played), outputs[3], atol=1e-3)
    assert np.allclose(first, last.detach(), atol=1e-4)


def test_a_pointer_head_with_memory_is_left_to_torch():
    seen, heads = {"units": Observation((4, 3), kind="entities")}, {"at": Head(4, "pointer", target="units")}
    assert not can_fuse(random_network(seen, heads, kind="entity", memory="gru"), CPU)


def assert_as_torch(network, features, rows):
    assert can_fuse(network, CPU)
    weights, generator = FlatWeights(network), np.random.default_rng(rows)
    output_gradients = generator.normal(
        size=(rows, network.policy_width + network.value_head.out_features)
    ).astype(np.float32)
    gradients, outputs = torch.ones(2, len(weights.values)), []
    for network_pass in (
        best_pass(network, weights, gradients[0], CPU),
        TorchPass(network, weights, gradients[1], CPU),
    ):
        network_pass.begin()
        for chosen in (np.arange(rows), 299 - np.arange(rows // 2 + 1)):
            outputs.append(network_pass.forward(features, chosen))
            network_pass.backward(output_gradients[: len(chosen)])
        network_pass.finish()
    assert np.allclose(outputs[1], outputs[3], atol=1e-3)
    # In play, a search network gives only its value after the policy, and then the other team's.
    alike = np.s_[:, : network.policy_width + 1 if network.for_search else None]
    assert np.allclose(Inference(network, CPU)(features[:rows])[alike], outputs[2][alike], atol=1e-3)
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[1].norm()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_a_sequence_in_training_gives_what_its_steps_gave_in_play(memory, device):
    network = random_network(
        {"seen": Observation((3,))}, {"move": Head(2)}, kind="mlp", width=8, memory=memory
    )
    placement, features = place(device, "fp32"), np.random.default_rng(0).random((5, 3), np.float32)
    predict, state = Inference(network.to(device), placement), np.zeros((2, network.memory_size), np.float32)
    played = [predict(features[:2], state), predict(features[2:4], state), predict(features[4:], state[:1])]
    weights = FlatWeights(network)
    learning = TorchPass(network, weights, torch.zeros_like(weights.values), placement)
    packed = learning.forward(features, np.arange(5), learning.tensor(0 * state), np.array([2, 2, 1]))
    assert packed == pytest.approx(np.concatenate(played), abs=1e-3)
    assert packed[4] != pytest.approx(predict(features[4:], 0 * state[:1])[0], abs=1e-3)


def test_an_entity_networks_pointer_moves_with_the_entities_and_nothing_else_does():
    heads = {"type": Head(2), "target": Head(6, "pointer", target="units")}
    network = random_network({"units": Observation((6, 3), kind="entities")}, heads, kind="entity", width=16)
    network.policy_head.weight.data[2:], network.policy_head.bias.data[2:] = 0, 0
    units = np.random.default_rng(0).random((6, 3), np.float32) * (np.arange(6) < 4)[:, None]
    order = [5, 2, 0, 4, 3, 1]
    plain, shuffled = (Inference(network, CPU)(seen.reshape(1, -1))[0] for seen in (units, units[order]))
    assert shuffled == pytest.approx([*plain[:2], *plain[2:8][order], *plain[8:]], abs=1e-5)
    assert len(set(plain[2:6])) == 4


def test_rescaling_the_value_head_keeps_its_values():
    network = random_network({"seen": Observation((3,))}, {"move": Head(2)}, kind="mlp")
    before = network(torch.eye(3)).values.detach()
    network.value_head.rescale(torch.tensor([-40.0, 7]), torch.tensor([100, 0.01]))
    assert torch.allclose(network(torch.eye(3)).values, before, atol=1e-3)


@pytest.mark.parametrize("compiled", [True, False])
def test_both_forms_of_adamw_take_torchs_own_steps(compiled):
    ours, theirs = (torch.nn.Linear(4, 3) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    weights = FlatWeights(ours)
    optimiser = Optimiser(weights, 0.1, torch.float32, compiled)
    plain = torch.optim.AdamW(theirs.parameters(), 0.01, (0.9, 0.99), weight_decay=0.1)
    for inputs in torch.randn(9, 2, 4, generator=torch.Generator().manual_seed(0)):
        optimiser.step([weights.gradient(ours(row).square().sum()) for row in inputs], 0.01, 1.0, share=0.5)
        plain.zero_grad()
        theirs(inputs).square().sum(dim=1).mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        plain.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-5)


def test_the_int16_product_compiles_and_is_exact_on_a_cpu_with_no_instructions_for_it(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+sse2", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = """
import numpy as np
from sparring.nets.cpu import gemm
assert not gemm.HAS_INT16_PAIRS
left, right = (np.random.default_rng(0).integers(-999, 999, shape, np.int16) for shape in [(4, 2), (16, 2)])
bias, found = np.zeros(16, np.int32), np.zeros((4, 16), np.int32)
sides = (left.ctypes.data, 4, 4), (right.ctypes.data, 64, 64)
gemm.multiply_int16(*sides, bias.ctypes.data, (found.ctypes.data, 64), (4, 16, 1))
assert (found == left.astype(int) @ right.T).all()
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | plain, check=True)
