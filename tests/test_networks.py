import re

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax import networks
from rljax._xla import convolutions

KEY = jax.random.key(0, impl="philox4x32")


def with_flax(params, x, layers, layer_norm):
    for layer, (filters, size, stride) in enumerate(layers):
        kernel = params[f"kernel_{layer}"].reshape(size, size, -1, filters)
        weights = {"kernel": kernel, "bias": params[f"bias_{layer}"]}
        x = nn.Conv(filters, (size, size), stride, "VALID").apply({"params": weights}, x)
        if layer_norm:
            weights = {"scale": params[f"scale_{layer}"], "bias": params[f"shift_{layer}"]}
            x = nn.LayerNorm().apply({"params": weights}, x)
        x = nn.relu(x)
    return x.reshape(len(x), -1)


@pytest.mark.parametrize(
    ("name", "shape", "layer_norm"),
    [
        ("minatar", (5, 10, 7, 4), True),
        ("minatar", (1, 10, 7, 4), True),
        ("nature", (2, 47, 38, 3), False),
        ("nature", (1, 47, 38, 3), False),
        ("tiny", (2, 47, 38, 3), True),
    ],
)
def test_convolutions_and_their_gradients_equal_flaxs(name, shape, layer_norm):
    layers, rng = networks.CONVOLUTIONS[name], np.random.default_rng(0)
    network, x = networks.ConvNet(layers, layer_norm=layer_norm), np.float32(rng.normal(size=shape))
    like = jax.eval_shape(network.init, KEY, x)["params"]
    params = jax.tree.map(lambda p: np.float32(0.1 * rng.normal(size=p.shape)), like)

    def with_gradient(apply):
        return jax.jit(lambda p: (apply(p), jax.grad(lambda p: (apply(p) ** 2).mean())(p)))(params)

    ours = with_gradient(lambda p: network.apply({"params": p}, x))
    theirs = with_gradient(lambda p: with_flax(p, x, layers, layer_norm))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4, rtol=1e-4), ours, theirs)


@pytest.mark.parametrize(
    ("size", "strides", "padding"),
    [
        (3, (1, 2), ((-1, 2), (0, -1))),
        (4, (2, 2), "VALID"),
        (3, (2, 1), "SAME"),
        (1, (3, 3), "VALID"),
        (3, (3, 3), "SAME"),
        (5, (3, 2), "SAME"),
    ],
)
def test_a_convolutions_gradients_equal_jaxs_own(size, strides, padding, monkeypatch):
    monkeypatch.setattr(convolutions, "_PIECE_BYTES", 2000)  # The batch is summed in two pieces.
    rng, layout = np.random.default_rng(0), ("NHWC", "HWIO", "NHWC")
    arrays = [np.float32(rng.normal(size=shape)) for shape in ((4, 9, 8, 2), (size, size, 2, 3))]

    def gradients(convolve):
        def loss(x, kernel):
            return jnp.sin(convolve(x, kernel, strides, padding, dimension_numbers=layout)).sum()

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(*arrays)

    both = gradients(convolutions.for_flax), gradients(jax.lax.conv_general_dilated)
    chex.assert_trees_all_close(*both, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "name"),
    [((84, 84, 4), "nature"), ((35, 84, 3), "minatar"), ((2, 9, 9), "none"), ((50, 50), "none")],
)
def test_the_deepest_convolutions_that_fit_come_first(shape, name):
    assert networks.fitting_convolutions(shape)[0] == name


def test_the_nature_network_has_its_papers_size():
    torso = networks.ConvNet(networks.CONVOLUTIONS["nature"])
    network = networks.QNetwork(torso, networks.MLP((512,)), 18)
    shapes = jax.eval_shape(network.init, KEY, jnp.zeros((1, 84, 84, 4)))
    assert sum(x.size for x in jax.tree.leaves(shapes)) == 8224 + 32832 + 36928 + 1606144 + 9234


@pytest.mark.parametrize("batch", [2, 20])
def test_dense_layer_norm_equals_flaxs(batch):
    network, x = networks.MLP((5,), None, layer_norm=True), jax.random.normal(KEY, (batch, 3))
    y, params = network.init_with_output(KEY, x)
    plain = x @ params["params"]["kernel_0"] + params["params"]["bias_0"]
    np.testing.assert_allclose(y, nn.LayerNorm().init_with_output(KEY, plain)[0], atol=1e-4)


@pytest.mark.parametrize("batch", [1, 9])
def test_noise_has_the_papers_size_and_needs_a_key(batch):
    """Each term has the variance σ² E|ε|², with σ = 0.5 / √4; the bias has σ² E|ε|."""
    network, x = networks.MLP((2,), None, noisy=True), jnp.ones((batch, 4))
    quiet, params = network.init_with_output(KEY, x)
    noisy = jax.vmap(lambda key: network.apply(params, x, rngs={"noise": key})[0])
    outputs, mean_size = jax.jit(noisy)(jax.random.split(KEY, 40_000)), np.sqrt(2 / np.pi)
    np.testing.assert_allclose(outputs.mean(0), quiet[0], atol=0.01)
    np.testing.assert_allclose(outputs.var(0), (4 * mean_size**2 + mean_size) / 16, rtol=0.03)
    assert abs(np.corrcoef(outputs.T)[0, 1]) < 0.02


@pytest.mark.parametrize("action_input", [False, True])
def test_a_dueling_networks_mean_is_its_value_stream(action_input):
    network = networks.QNetwork(None, networks.MLP((8, 8)), 3, 2, True, action_input)
    x = jax.random.normal(KEY, (5, 4))
    apply = jax.jit(lambda: network.apply(network.init(KEY, x), x, capture_intermediates=True))
    q, seen = apply()
    np.testing.assert_allclose(q.mean(1), seen["intermediates"]["value"]["__call__"][0], atol=1e-6)
    assert q.std(1).min() > 0


def test_the_state_action_form_gives_one_value_for_each_pair():
    network = networks.QNetwork(None, networks.MLP((8,)), 3, action_input=True)
    x = jax.random.normal(KEY, (5, 4))
    q, variables = network.init_with_output(KEY, x)
    first, last = variables["params"]["head_layers"], variables["params"]["head"]
    hidden = nn.relu(jnp.append(x[4], jnp.array([0, 1, 0])) @ first["kernel_0"] + first["bias_0"])
    np.testing.assert_allclose(q[4, 1], hidden @ last["kernel_0"] + last["bias_0"], atol=1e-6)


def test_a_gru_equals_flaxs_cell_and_forgets_at_an_episodes_end():
    rng, width = np.random.default_rng(0), 5
    x, memory = np.float32(rng.normal(size=(3, 2, 7))), np.float32(rng.normal(size=(2, width)))
    done = np.array([[False, True], [False, False], [True, False]])
    inputs = x.reshape(6, 7), memory, done.ravel()
    ours, variables = jax.jit(networks.GRU().init_with_output)(KEY, *inputs)

    echo, drive = jax.device_get((variables["params"], variables["params"]["inputs"]))
    weights = {}
    for index, gate in enumerate("rzn"):
        part = slice(index * width, (index + 1) * width)
        weights[f"i{gate}"] = {"kernel": drive["kernel_0"][:, part], "bias": drive["bias_0"][part]}
        weights[f"h{gate}"] = {"kernel": echo["kernel_0"][:, part], "bias": echo["bias_0"][part]}
        if gate != "n":  # Flax has one bias for each of these gates.
            weights[f"i{gate}"]["bias"] = drive["bias_0"][part] + weights[f"h{gate}"].pop("bias")
    cell = jax.jit(nn.GRUCell(width).apply)
    for time in range(3):
        memory, output = cell({"params": weights}, memory, x[time])
        np.testing.assert_allclose(ours[2 * time : 2 * time + 2], output, atol=1e-5)
        memory = np.where(done[time, :, None], 0, memory)


def test_one_observation_gives_its_row_of_a_batch():
    network, x = networks.MLP((20, 3), "tanh"), np.linspace(-1, 1, 800, dtype="f4").reshape(200, 4)
    batch, variables = jax.jit(network.init_with_output)(KEY, x)
    np.testing.assert_allclose(jax.jit(network.apply)(variables, x[7:8]), batch[7:8], atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "size", "strides", "padding"),
    [
        ((2, 20, 20, 3), (4, 4), (2, 2), "VALID"),
        ((3, 11, 14, 2), (5, 2), (3, 4), "VALID"),
        ((2, 9, 8, 2), (3, 3), (2, 1), "SAME"),
        ((64, 84, 84, 4), (8, 8), (4, 4), "VALID"),
    ],
)
def test_a_users_convolution_has_flaxs_own_gradient_in_layouts_that_loops_run_fast(
    shape, size, strides, padding
):
    layer, x = (
        nn.Conv(5, size, strides, padding),
        np.random.default_rng(0).random(shape, np.float32),
    )
    network = rljax.networks.Network(layer, rljax.networks.MLP(()), 1)
    params = jax.jit(layer.init)(jax.random.key(0), x)["params"]
    head = jax.jit(network.init)(jax.random.key(0), x)["params"]["head"]

    def ours(params, x):
        return jnp.sin(network.apply({"params": {"torso": params, "head": head}}, x)).sum()

    def theirs(params, x):
        y = layer.apply({"params": params}, x).reshape(len(x), -1)
        return jnp.sin(y @ head["kernel_0"] + head["bias_0"]).sum()

    program = jax.jit(jax.grad(ours, (0, 1))).lower(params, x)
    found, expected = program.compile()(params, x), jax.jit(jax.grad(theirs, (0, 1)))(params, x)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-3, atol=1e-4), found, expected
    )
    if jax.default_backend() == "cpu":
        assert set(re.findall(r"dim_labels=([\w>-]+)", program.compile().as_text())) == {
            "b01f_01io->b01f"
        }


def test_bfloat16_rounds_the_factors_of_both_passes_and_nothing_else():
    x = np.random.default_rng(0).random((8, 32), np.float32)
    plain, rounded = (rljax.networks.MLP((32,), None, bfloat16=flag) for flag in (False, True))
    params = jax.jit(plain.init)(jax.random.key(0), x)

    def outputs_and_gradient(network, params, x):
        y, pull = jax.vjp(lambda params: network.apply(params, x), params)
        return y, pull(jnp.ones_like(y))[0]["params"]["kernel_0"]

    def near(x):
        return jnp.bfloat16(x).astype(jnp.float32)

    by_hand = {"params": params["params"] | {"kernel_0": near(params["params"]["kernel_0"])}}
    found = outputs_and_gradient(rounded, params, x)
    np.testing.assert_allclose(
        np.vstack(found), np.vstack(outputs_and_gradient(plain, by_hand, near(x))), atol=1e-6
    )
    assert np.abs(found[0] - plain.apply(params, x)).max() > 1e-4
