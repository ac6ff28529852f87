"""Branches, loops, recurrent layers, state and masks."""

import numpy as np
import product
import pytest
from helpers import assert_matches_reference, assert_refused, floats, model_of, saved
from onnx import parser
from onnx_suite import DATA


@pytest.mark.parametrize("condition", [True, False])
def test_the_arms_of_an_if_may_differ_in_size(condition):
    model = model_of("""(bool c, float[2,3] x) => (float[?,?] y) {
        shared = Relu(x)
        picked = If(c) <then_branch = a () => (float[?,?] t) { t = Concat<axis = 0>(shared, x) },
                        else_branch = b () => (float[?,?] e) { e = Transpose(shared) }>
        y = Tanh(picked) }""")
    assert_matches_reference(model, {"c": np.array(condition), "x": floats(2, 3)})


def test_an_invalid_arm_fails_only_the_run_that_takes_it(tmp_path):
    graph = """(bool c, float[N] x) => (float[?] y) {
        y = If(c) <then_branch = a () => (float[?] t) { t = Neg(x) },
                   else_branch = b () => (float[?] e) { e = Add(x, four) }> }"""
    model, x = saved(model_of(graph, four=floats(4)), tmp_path), floats(3)
    assert "else branch is not valid" in product.call("compile", model, "-o", tmp_path / "m.elf", "--dim", "N=3").stderr
    np.testing.assert_allclose(product.run(tmp_path / "m.elf", {"c": np.array(True), "x": x}).outputs[0], -x, atol=1e-4)
    with pytest.raises(product.Refused, match="status -2"):
        product.run(tmp_path / "m.elf", {"c": np.array(False), "x": x})


def test_an_unknown_attribute_in_an_arm_is_still_refused(tmp_path):
    model = model_of("""(bool c, float[2] x) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(x) },
                   else_branch = b () => (float[2] e) { e = Neg<twice = 1>(x) }> }""")
    assert_refused(product.call("compile", saved(model, tmp_path), "-o", tmp_path / "m.elf"), "twice")


@pytest.mark.parametrize("limit", [0.5, 40.0, 20000.0])
def test_a_loop_swaps_its_values_and_stops_on_its_data(limit):
    graph = """(float a, float b, float limit) => (float x, float y, float[?] seen) {
        x, y, seen = Loop(most, yes, a, b) <body = step (int64 i, bool c, float p, float q) =>
                                                         (bool more, float np, float nq, float item) {
            np = Identity(q)
            nq = Add(p, q)
            item = Identity(p)
            more = Less(nq, limit) }> }"""
    feeds = {"a": np.float32(0), "b": np.float32(1), "limit": np.float32(limit)}
    model = model_of(graph, most=np.int64(15), yes=np.array(True))
    assert_matches_reference(model, {name: np.array(value) for name, value in feeds.items()})


def test_a_loop_is_compiled_once_for_any_count():
    graph = """(int64 n, float[3,3] x) => (float[3,3] y) {
        y = Loop(n, "", x) <body = step (int64 i, bool c, float[3,3] v) => (bool more, float[3,3] next) {
            more = Identity(c)
            product = MatMul(v, w)
            next = Tanh(product) }> }"""
    for count in (0, 7):
        assert_matches_reference(model_of(graph, w=floats(3, 3, seed=1)), {"n": np.array(count), "x": floats(3, 3)})


def test_a_loop_that_grows_a_sequence_is_written_out():
    graph = """(float[2] x) => (float[?,2] y) {
        empty = SequenceEmpty()
        items, last = Loop(three, "", empty, x) <body = step (int64 i, bool c, seq(float[2]) s, float[2] v) =>
                                                             (bool more, seq(float[2]) grown, float[2] next) {
            more = Identity(c)
            next = Add(v, v)
            grown = SequenceInsert(s, next) }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(items) }"""
    assert_matches_reference(model_of(graph, three=np.int64(3)), {"x": floats(2)})


def test_sequences_and_optionals_inside_a_graph():
    model = model_of("""(float[3,2] x, float[2] b, int64 which) => (float[2] picked, int64 length, bool present) {
        rows = SplitToSequence<keepdims = 0>(x)
        sums = SequenceMap(rows, b) <body = add (float[2] row, float[2] same) => (float[2] s) { s = Add(row, same) }>
        picked = SequenceAt(sums, which)
        both = SequenceConstruct(b, picked)
        fewer = SequenceErase(both)
        length = SequenceLength(fewer)
        maybe = Optional(b)
        present = OptionalHasElement(maybe) }""")
    assert_matches_reference(model, {"x": floats(3, 2), "b": floats(2), "which": np.array(-2)})


def test_a_sequence_may_be_an_output(tmp_path):
    case = DATA / "node/test_split_to_sequence_nokeepdims"
    assert product.report("verify", case)["passed"]
    product.report("run", case / "model.onnx", "--input", case / "test_data_set_0/input_0.pb", "--output-dir", tmp_path)
    assert np.load(tmp_path / "output_0_5.npy").tolist() == [5, 11, 17]


def test_scan_along_other_axes_and_backwards():
    model = model_of("""(float[2] start, float[2,5] x) => (float[2] total, float[2,5] y) {
        total, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
                                   scan_output_axes = [1], scan_output_directions = [1],
            body = step (float[2] s, float[2] item) => (float[2] next, float[2] out) {
                next = Add(s, item)
                out = Mul(s, item) }> }""")
    assert_matches_reference(model, {"start": floats(2), "x": floats(2, 5)})


def test_local_functions_take_attributes_and_defaults():
    model = model_of("(float[4] x) => (float[4] y) { a = local.Leak<slope = 0.5>(x) y = local.Leak(a) }")
    text = """<domain: "local", opset_import: ["" : 20]> Leak<slope: float = 0.25>(v) => (r) {
        r = LeakyRelu<alpha: float = @slope>(v) }"""
    model.functions.append(parser.parse_function(text))
    result = product.run(model, {"x": np.float32([-8, -1, 0, 3])})
    assert result.outputs[0].tolist() == [-1, -0.125, 0, 3]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "attributes", "activations"),
    [
        ("RNN", "", ["Relu"]),
        ("RNN", "activation_alpha = [0.7, 0.7], activation_beta = [0.4, 0.4],", ["ScaledTanh"]),
        ("GRU", "clip = 0.8,", ["Sigmoid", "Softsign"]),
        ("GRU", "linear_before_reset = 1,", ["Sigmoid", "Tanh"]),
        ("LSTM", "", ["Sigmoid", "Tanh", "Tanh"]),
        ("LSTM", "input_forget = 1, clip = 1.5,", ["Sigmoid", "Softplus", "Softsign"]),
    ],
)
def test_recurrent_layers(kind, attributes, activations, direction):
    sides, gates, hidden = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[kind], 7
    weights = {
        "w": floats(sides, gates * hidden, 5, scale=0.4),
        "r": floats(sides, gates * hidden, hidden, scale=0.4),
        "b": floats(sides, 2 * gates * hidden, scale=0.4),
    }
    more_inputs, more_results, more_outputs = "", "", ""
    if kind == "LSTM":
        weights |= {"c": floats(sides, 3, hidden, seed=2), "p": floats(sides, 3 * hidden)}
        more_inputs, more_results, more_outputs = ", c, p", ", cell", ", float[?,?,?] cell"
    names = ", ".join(f'"{name}"' for name in activations * sides)
    graph = f"""(float[6,3,5] x, int32[3] n, float[{sides},3,7] h)
        => (float[?,?,?,?] y, float[?,?,?] last{more_outputs}) {{
        y, last{more_results} = {kind}<{attributes} hidden_size = 7, direction = "{direction}", activations = [{names}]>
            (x, w, r, b, n, h{more_inputs}) }}"""
    feeds = {"x": floats(6, 3, 5), "n": np.int32([6, 1, 4]), "h": floats(sides, 3, hidden)}
    assert_matches_reference(model_of(graph, **weights), feeds)


def test_state_carries_over_even_when_it_swaps():
    model = model_of("""(float[1] x, float[1] a, float[1] b) => (float[1] old, float[1] sum) {
        old = Identity(b)
        both = Add(a, b)
        sum = Add(both, x) }""")
    result = product.run(model, {"x": np.float32([1, 0, 0, 0, 0, 0])}, "--state", "old=a", "--state", "sum=b")
    assert [output.tolist() for output in result.outputs] == [[0, 1, 1, 2, 3, 5], [1, 1, 2, 3, 5, 8]]


def test_outputs_cut_the_graph_and_const_freezes_an_input(tmp_path):
    graph = "(float[6] x, int64[2] s) => (float[?,?] y) { r = Reshape(x, s) n = Neg(r) y = Unheard(n) }"
    model = saved(model_of(graph), tmp_path)
    np.save(tmp_path / "s.npy", [3, 2])
    assert_refused(product.call("compile", model, "-o", tmp_path / "m.elf", "--outputs", "n"), "--const s=FILE")
    result = product.run(model, {"x": np.arange(6)}, "--outputs", "n,r", "--const", f"s={tmp_path}/s.npy")
    assert [output.tolist() for output in result.outputs] == [[[0, -1], [-2, -3], [-4, -5]], [[0, 1], [2, 3], [4, 5]]]


@pytest.mark.parametrize("huge", [-np.inf, np.finfo(np.float32).min, -1e9])
@pytest.mark.parametrize("masking", ["m = Where(keep, zero, huge)", "m = Mul(dropped, huge)"])
def test_masks_work_in_q16_without_a_warning(huge, masking):
    if np.isinf(huge) and "Mul" in masking:
        huge = -1e30  # zero times infinity is no mask
    graph = f"""(float[3,5] x, bool[5] keep) => (float[3,5] y, float[3,5] z) {{
        drop = Not(keep)
        dropped = Cast<to = 1>(drop)
        {masking}
        once = Add(x, m)
        twice = Add(once, m)
        y = Softmax(once)
        z = Softmax(twice) }}"""
    model = model_of(graph, zero=np.float32(0), huge=np.float32(huge))
    assert_matches_reference(model, {"x": floats(3, 5, scale=9), "keep": np.array([1, 0, 1, 1, 0], bool)})


def test_a_mask_that_reaches_an_output_is_a_saturation():
    model = model_of("(float[2] x) => (float[2] y) { y = Add(x, m) }", m=np.float32([0, -np.inf]))
    assert product.run(model, {"x": floats(2)}, "--precision", "q16").report["status"] == 1


@pytest.mark.parametrize(("split", "keepdims"), [(1, 0), (1, 1), (2, 1), ([1, 1, 2], 0)])
def test_split_to_sequence_drops_the_axis_as_unbind_needs(split, keepdims):
    graph = f"""(float[3, 4] x) => (y) {{
        parts = SplitToSequence<axis = 1, keepdims = {keepdims}>(x, split) y = SequenceAt(parts, one) }}"""
    assert_matches_reference(model_of(graph, split=np.int64(split), one=np.int64(1)), {"x": floats(3, 4)})


@pytest.mark.parametrize(("outer", "turns"), [("five", 5 * 3), ("given", 3), ("endless", 3)])
def test_a_loops_products_count_for_every_turn_that_is_known(tmp_path, outer, turns):
    graph = f"""(float[2, 4] x, int64 given) => (y) {{
        y = Loop({outer}, , x) <body = outer (int64 i, bool c, float[2, 4] a) => (bool going, float[2, 4] b) {{
            going = Identity(c)
            b = Loop(three, , a) <body = inner (int64 j, bool d, float[2, 4] e) => (bool on, float[2, 4] f) {{
                on = Identity(d) f = MatMul(e, w) }}> }}> }}"""
    counts = {"three": np.int64(3), "five": np.int64(5), "endless": np.int64(2**63 - 1)}
    model = saved(model_of(graph, w=floats(4, 4), **counts), tmp_path)
    assert product.compile_report(model)["macs"] == turns * 2 * 4 * 4
    # Its table of boards calibrates on made-up data, which an endless loop must not hold up.
    assert product.report("inspect", model, "--board", "ch32v307", "--precision", "int8")["macs"] == turns * 2 * 4 * 4
