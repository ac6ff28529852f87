"""At the ends of Q16.16, huge constants and epsilons give the reference's answer or status 1."""

import numpy as np
import product
import pytest
from helpers import MODELS, floats, model_of, saved

MARCHES = ["rv32imac", "rv64gcv"]
SMALL = np.float32([0, 1e-7, 5e-6, -3e-6, 2e-5, 0.5, -2, 100])
ORDINARY = np.float32([0.01, -0.25, 0.5, 3, -7, 100, 2000, -30000])
LARGE = np.int64([0, 5, 2**29, 600_000_000, 1_699_999_000, 1_700_001_000, 4_000_000_000, -2_000_000_000])
SWITCHES = np.float32([0, 1, 1, 0, 0, 1, 0, 0])


def outcome(body, x, march, **constants):
    """The status, and the error as a share of the peak."""
    kind = "int64" if x.dtype == np.int64 else "float"
    weights = {name: np.float32(value) for name, value in constants.items()}
    model = model_of(f"({kind}[{len(x)}] x) => (y) {{ {body} }}", **weights)
    result = product.run(model, {"x": x}, "--march", march, "--precision", "q16")
    return result.report["status"], product.error_over_peak(result.outputs[0], product.reference(model, {"x": x})[0])


AS_FLOAT = "f = Cast<to = 1>(x)"
RIGHT = {
    "a threshold of 1.7e9": (f"{AS_FLOAT} y = Greater(f, c)", LARGE, {"c": 1.7e9}),
    "a threshold on the left": (f"{AS_FLOAT} y = Less(c, f)", LARGE, {"c": -1.5e9}),
    "a threshold that fits": (f"{AS_FLOAT} y = LessOrEqual(f, c)", LARGE, {"c": 5.5e8}),
    "an infinite threshold": (f"{AS_FLOAT} y = Less(f, c)", LARGE, {"c": np.inf}),
    "a bound that nothing reaches": (f"{AS_FLOAT} m = Min(f, c) y = Greater(m, d)", LARGE, {"c": 3e38, "d": 1e9}),
    "a clip to the largest float": ("y = Clip(x, c, d)", ORDINARY, {"c": -3e38, "d": 3e38}),
    "a mask of -1e9": ("m = Mul(x, c) s = Add(m, w) y = Softmax(s)", SWITCHES, {"c": -1e9, "w": floats(8)}),
    "a mask of -3e38": ("m = Mul(x, c) s = Add(m, w) y = Softmax(s)", SWITCHES, {"c": -3e38, "w": floats(8)}),
    "two masks": (
        "m = Mul(x, c) s = Add(m, w) y = Softmax(s)",
        SWITCHES,
        {"c": -1e9, "w": [1, 2, -np.inf, -np.inf, 0, 0, 3, 1]},
    ),
    "finding a mask again": ("s = Add(x, w) y = IsInf(s)", ORDINARY, {"w": [0, -np.inf] * 4}),
    "a mask below a huge threshold": ("s = Add(x, w) y = Less(s, c)", ORDINARY, {"w": [0, -np.inf] * 4, "c": -1e30}),
    "an epsilon far below the data": ("a = Abs(x) y = Less(a, c)", ORDINARY, {"c": 1e-6}),
    "an epsilon that asks for zero": ("a = Abs(x) y = Less(a, c)", SWITCHES, {"c": 1e-30}),
    "epsilons among thresholds": ("y = Less(x, w)", SWITCHES, {"w": [1e-35, 0.5, 2, -1e-35, 0, 1e-35, 3, 1e-35]}),
    "a logarithm far above its epsilon": ("a = Abs(x) s = Add(a, c) y = Log(s)", ORDINARY, {"c": 1e-10}),
}
RIGHT_OR_REPORTED = {
    "a certain saturation": ("y = Div(x, w)", np.full(8, 20000, np.float32), {"w": [4e4, 4e8] * 4}),
    "a saturation behind a clamp": (
        "s = Add(x, c) m = Min(s, d) y = Div(m, w)",
        ORDINARY,
        {"c": 1e9, "d": 2e9, "w": 1e8},
    ),
    "a huge offset": (f"{AS_FLOAT} s = Sub(f, c) y = Sign(s)", LARGE, {"c": 1.7e9}),
    "huge constants that cancel": ("s = Add(x, c) t = Sub(s, d) y = Tanh(t)", ORDINARY, {"c": 2e9, "d": 3e9}),
    "huge thresholds in a tensor": (f"{AS_FLOAT} y = Greater(f, w)", LARGE, {"w": [1.7e9, 2e9] * 4}),
    "a huge bound": (f"{AS_FLOAT} m = Min(f, c) y = Greater(m, d)", LARGE, {"c": 2e9, "d": 1e9}),
    "a huge factor": ("p = Mul(x, c) y = Less(p, d)", ORDINARY, {"c": 1e10, "d": 2e10}),
    "zero below an epsilon": ("a = Abs(x) y = Less(a, c)", SMALL, {"c": 1e-6}),
    "an epsilon that is added": ("s = Add(x, c) y = Greater(s, d)", SWITCHES, {"c": 1e-8, "d": 0}),
    "an epsilon as a truth value": ("s = Add(x, c) y = Cast<to = 9>(s)", SWITCHES, {"c": 1e-8}),
    "an epsilon that a tensor lost": (
        "s = Add(x, c) a = Greater(s, d) b = Less(d, s) y = And(a, b)",
        SWITCHES,
        {"c": 1e-8, "d": 0},
    ),
    "the logarithm of 1e-20": ("s = Add(x, c) y = Log(s)", SWITCHES, {"c": 1e-20}),
    "the logarithm of a floor": ("s = Max(x, c) y = Log(s)", SMALL, {"c": 1e-6}),
    "the logarithm of a bias": ("p = MatMul(x, w) s = Add(p, c) y = Log(s)", SWITCHES, {"w": np.eye(8), "c": 1e-5}),
    "a power of an epsilon": ("s = Add(x, c) y = Pow(s, d)", SWITCHES, {"c": 1e-20, "d": 0.05}),
}


@pytest.mark.parametrize("march", MARCHES)
@pytest.mark.parametrize("name", RIGHT)
def test_it_is_right_without_a_warning(name, march):
    body, x, constants = RIGHT[name]
    status, error = outcome(body, x, march, **constants)
    assert status == 0
    assert error < 1e-3


@pytest.mark.parametrize("march", MARCHES)
@pytest.mark.parametrize("name", RIGHT_OR_REPORTED)
def test_it_is_right_or_says_that_it_may_not_be(name, march):
    body, x, constants = RIGHT_OR_REPORTED[name]
    status, error = outcome(body, x, march, **constants)
    assert status == 1 or error < 1e-3


@pytest.mark.parametrize("march", ["rv32imac", "rv64imac", "rv64gcv"])
@pytest.mark.parametrize("large", [64, 4096])
def test_small_weights_survive_beside_large_ones(march, large):
    """A linear model on raw features has such weights."""
    x = np.float32([2**-12, 900, -1200, 300, 2000, -50, 700, 1500])
    weights = floats(8, 5, scale=2e-4)
    weights[0] = large
    assert outcome("y = MatMul(x, w)", x, march, w=weights) == (0, pytest.approx(0, abs=1e-4))


def test_what_lies_past_a_length_costs_no_precision():
    """The stride gives one row of outputs whatever the length, so the kernel's own shape is fixed."""
    model = model_of("(float[1, 7, n, 3] x) => (y) { y = Conv<strides = [3, 1]>(x, w) }", w=floats(7, 7, 1, 3))
    feeds = {"x": floats(1, 7, 1, 3)}
    (actual,) = product.run(model, feeds, "--dim", "n=1..3").outputs
    assert product.error_over_peak(actual, product.reference(model, feeds)[0]) < 2e-5


BEYOND_Q16 = {
    "a pressure in Pa": ("y = Sub(x, c)", 101325, "scale those values down"),
    "a tiny threshold": ("y = Less(x, c)", 2e-5, "scale those values up"),
    "a tiny divisor": ("y = Div(x, c)", 2e-6, "scale those values up"),
    "an epsilon under a logarithm": ("s = Add(x, c) y = Log(s)", 1e-10, "scale those values up"),
    "tiny weights": ("y = MatMul(x, c)", floats(8, 4, scale=1e-6), "scale those values up"),
    "huge weights": ("y = MatMul(x, c)", floats(8, 4, scale=1e4), "both before and after"),
}


@pytest.mark.parametrize("name", BEYOND_Q16)
@pytest.mark.parametrize("command", ["compile", "inspect"])
def test_the_constants_show_that_q16_cannot_serve(tmp_path, name, command):
    body, constant, advice = BEYOND_Q16[name]
    path = saved(model_of(f"(float[1, 8] x) => (y) {{ {body} }}", c=np.float32(constant)), tmp_path)
    options = ["-o", tmp_path / "net.s"] if command == "compile" else ["--no-boards"]
    result = product.call(command, path, *options, "--precision", "q16")
    assert result.returncode == 0
    assert "warning: " in result.stderr
    assert advice in result.stderr
    assert "--precision fixed" in result.stderr
    assert "warning" not in product.call(command, path, *options).stderr


@pytest.mark.parametrize("name", ["two_layer", "fashion_cnn", "operator_tour"])
def test_an_ordinary_model_gets_no_warning(tmp_path, name):
    result = product.call("compile", MODELS / name / "model.onnx", "-o", tmp_path / "net.s", "--precision", "q16")
    assert (result.returncode, result.stderr.count("warning")) == (0, 0)


def test_values_that_vanish_are_to_be_scaled_up(tmp_path):
    model = model_of("(float[1, 8] x) => (y) { a = MatMul(x, w)\n b = Abs(a)\n y = Log(b) }", w=floats(8, 8))
    feeds = {"x": floats(1, 8, scale=1e-6)}
    np.save(tmp_path / "x.npy", feeds["x"])
    options = [saved(model, tmp_path), "--input", tmp_path / "x.npy", "--precision", "q16"]
    warnings = " ".join(product.report("run", *options)["warnings"])
    assert "scale the data up" in warnings
    assert "data down" not in warnings
    np.save(tmp_path / "y.npy", product.reference(model, feeds)[0])
    advice = product.call("verify", *options, "--expect", tmp_path / "y.npy", "--layers").stdout
    assert "Scale it up" in " ".join(advice.split())
