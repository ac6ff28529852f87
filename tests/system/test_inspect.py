"""`inspect`: its figures against ONNX's own shape inference and against `compile`, its blockers, and its drawings."""

import itertools
import json
import math
import re
from xml.etree import ElementTree

import numpy as np
import onnx
import product
import pytest
from helpers import FASHION, assert_refused, floats, model_of, needs_corpus, saved
from onnx import parser

SVG = "{http://www.w3.org/2000/svg}"

BRANCHES = """(float[2, 3] x, bool c) => (float[2, 3] y) {
    y = If(c) <
        then_branch = first () => (float[2, 3] a) { a = Relu<first = 1>(x) },
        else_branch = second () => (float[2, 3] b) { t = Tanh<second = 1>(x)  b = Mystery(t) }>
}"""


def inspected(path, *options):
    return product.report("inspect", path, "--no-boards", *options)


def drawn(path, kind):
    result = product.call("inspect", path, "--graph", kind)
    assert result.returncode == 0, result.stderr
    return result.stdout


def nodes_of(report):
    return {node["name"]: node for node in report["nodes"]}


def culprits(report):
    return sorted((blocker["kind"], blocker.get("node", blocker.get("input"))) for blocker in report["blockers"])


def test_shapes_parameters_and_macs_agree_with_onnx():
    model = onnx.load(FASHION / "model.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in [*graph.value_info, *graph.output]}
    weights = {w.name: list(w.dims) for w in graph.initializer if w.data_type == onnx.TensorProto.FLOAT}
    report = inspected(FASHION)
    assert report["compilable"]
    assert report["opsets"] == {opset.domain or "ai.onnx": opset.version for opset in model.opset_import}
    for node, found in zip(graph.node, report["nodes"], strict=True):
        shape = shapes[node.output[0]]
        assert found["outputs"][0]["shape"] == shape
        assert found["parameters"] == sum(math.prod(weights[name]) for name in node.input if name in weights)
        is_layer = node.op_type in ("Conv", "Gemm", "MatMul")
        assert found["macs"] == (math.prod(shape) * math.prod(weights[node.input[1]]) // shape[1] if is_layer else 0)
    assert report["parameters"] == sum(map(math.prod, weights.values()))
    assert report["macs"] == sum(node["macs"] for node in report["nodes"]) > 0


def test_a_shared_weight_counts_once_and_at_the_layer_that_uses_it(tmp_path):
    graph = "(float[1, 4] x) => (y) { t = Transpose(w)  a = MatMul(x, t)  y = MatMul(a, w)  idle = Relu(x) }"
    report = inspected(saved(model_of(graph, w=floats(4, 4)), tmp_path))
    rows = [(node["state"], node["parameters"]) for node in report["nodes"]]
    assert rows == [("folded", 0), ("compiled", 16), ("compiled", 16), ("unused", 0)]
    assert (report["parameters"], report["macs"]) == (16, 32)


def test_every_blocker_is_listed(tmp_path):
    graph = """(float[1, 2, 8, 8] x, int64[2] target, string[1] words) => (e, f, g, h) <float[1, 2, 4, 4] b> {
        a = MaxPool<kernel_shape = [2, 2], strides = [2, 2], auto_pad = "ODD", novel = 1>(x)
        b = Mystery(a)
        c = Add(b, w)
        d = Enigma(c)
        e = Relu(d)
        f = Reshape(a, target)
        g = Cast<to = 8>(b)
        h = Identity(words)
    }"""
    path = saved(model_of(graph, w=floats(3)), tmp_path)
    report = inspected(path)
    assert not report["compilable"]
    assert report["macs"] is None
    assert culprits(report) == [
        ("input", "words"),
        *(("node", name) for name in "aacfg"),
        ("operator", "b"),
        ("operator", "d"),
    ]
    assert nodes_of(report)["e"]["state"] == "unchecked"
    result = product.call("inspect", path)
    assert result.returncode == 0
    for words in ("8 blockers", "auto_pad", "novel", "--const target=FILE", "--outputs a", "string tensors"):
        assert words in result.stdout
    assert inspected(saved(model_of("(float[2] x) => (y) { a = Relu(x)  y = Odd(a) }"), tmp_path), "--outputs", "a")[
        "compilable"
    ]


def test_open_dimensions_hide_only_what_depends_on_them(tmp_path):
    graph = """(float[batch, 3, height, width] x) => (y, z) {
        a = Conv(x, w)  b = GlobalAveragePool(a)  y = Relu<novel = 1>(b)  z = Reshape(x, s)
    }"""
    path = saved(model_of(graph, w=floats(5, 3, 3, 3), s=np.array([300])), tmp_path)
    report = inspected(path)
    assert report["dimensions"] == {"batch": 1, "height": None, "width": None}
    assert culprits(report) == [("dimension", "x"), ("dimension", "x"), ("node", "y")]
    assert "--dim height=N" in report["blockers"][0]["advice"]
    nodes = nodes_of(report)
    assert (nodes["a"]["outputs"][0]["shape"], nodes["a"]["macs"]) == ([1, 5, None, None], None)
    assert nodes["b"]["outputs"][0]["shape"] == [1, 5, 1, 1]
    assert nodes["z"]["state"] == "unchecked"
    bound = inspected(path, "--dim", "height=10", "--dim", "width=10")
    assert culprits(bound) == [("node", "y")]
    assert nodes_of(bound)["a"]["macs"] == 5 * 8 * 8 * 27


def test_blockers_in_both_branches(tmp_path):
    report = inspected(saved(model_of(BRANCHES), tmp_path))
    assert culprits(report) == [("node", "a"), ("node", "t"), ("operator", "b")]
    nodes = nodes_of(report)
    assert nodes["y"]["state"] == "blocked"
    assert (nodes["t"]["holder"], nodes["t"]["subgraph"]) == (0, "else_branch")


def test_a_branch_that_compile_puts_off_is_no_blocker(tmp_path):
    graph = """(float[2, 3] x, bool c) => (y) { y = If(c) <
        then_branch = first () => (a) { a = Add(x, w) }, else_branch = second () => (b) { b = Relu(x) }> }"""
    report = inspected(saved(model_of(graph, w=floats(5)), tmp_path))
    assert report["compilable"]
    assert "then branch" in report["notes"][0]


def test_broken_graphs_are_reported_and_drawn(tmp_path):
    for body, words in [("a = Add(x, y)  y = Relu(a)", "cycle"), ("y = Add(x, nowhere)", "nowhere")]:
        path = saved(model_of(f"(float[2] x) => (y) {{ {body} }}"), tmp_path)
        (blocker,) = inspected(path)["blockers"]
        assert words in blocker["problem"]
        assert "Add" in ElementTree.fromstring(drawn(path, "svg")).itertext()


def test_a_function_that_calls_itself_twice(tmp_path):
    header = '<ir_version: 9, opset_import: ["" : 20, "local" : 1]>'
    function = '<domain: "local", opset_import: ["" : 20, "local" : 1]> F (p) => (q)'
    body = "{ a = local.F(p)  b = local.F(p)  q = Add(a, b) }"
    model = parser.parse_model(f"{header} g (float[2] x) => (y) {{ y = local.F(x) }} {function} {body}")
    assert "itself" in inspected(saved(model, tmp_path))["blockers"][0]["problem"]


@pytest.mark.long
def test_the_table_of_boards_is_what_compile_finds(tmp_path):
    graph = "(float[1, 1, 20, 20] x) => (y) { a = Conv(x, u)  b = Relu(a)  c = Flatten(b)  y = MatMul(c, v) }"
    path = saved(model_of(graph, u=floats(12, 1, 3, 3), v=floats(12 * 18 * 18, 2)), tmp_path)
    table = {(cell["board"], cell["precision"]): cell for cell in product.report("inspect", path)["boards"]}
    chips = [board["name"] for board in product.report("boards") if "ram_bytes" in board]
    assert set(table) == set(itertools.product(chips, ("f32", "fixed", "q16", "int16", "int8")))
    assert table["ch32v003", "q16"]["verdict"] == "ruled_out"
    assert table["ch32v003", "int8"]["verdict"] == "too_large"
    assert table["pico2", "int8"]["fits"]
    assert table["pico2", "q16"]["needed_ram_bytes"] < table["pico2", "q16"]["ram_bytes"]
    assert table["pico2", "int8"]["estimated_milliseconds"] < table["pico2", "f32"]["estimated_milliseconds"]
    assert table["ch32v003", "int8"]["estimated_milliseconds"] is None
    assert table["pico2", "int8"]["made_up_calibration"]
    for board, precision in [("pico2", "q16"), ("hifive1-revb", "fixed"), ("ch32v307", "f32"), ("ch32v003", "q16")]:
        cell = table[board, precision]
        result = product.call("compile", path, "--board", board, "--precision", precision, "-o", tmp_path / "x.elf")
        assert (result.returncode == 0) == cell["fits"]
        sizes = [int(size.replace(",", "")) for size in re.findall(r"([\d,]+) bytes", result.stdout + result.stderr)]
        if cell["verdict"] == "ruled_out":
            assert cell["board_flash_bytes"] < cell["flash_bytes"] <= sizes[0]
        else:
            assert [cell["flash_bytes"], cell["ram_bytes"]] == sizes
    text = product.call("inspect", path, "--board", "pico2", "--precision", "int8").stdout
    assert re.search(r"pico2 +4,096 / 520 +yes", text)
    assert "made-up" in text
    assert "esp32c3" not in text


def boxes_in(element, x=0.0, y=0.0):
    """The boxes of one graph, without those in its nodes' subgraphs."""
    if element.find(f"{SVG}title") is not None:
        box = element.find(f"{SVG}rect")
        return [(x, y, x + float(box.get("width")), y + float(box.get("height")))]
    right, down = map(float, re.findall(r"[-\d.]+", element.get("transform", "0 0")))
    return [box for child in element.findall(f"{SVG}g") for box in boxes_in(child, x + right, y + down)]


def assert_tidy(path):
    picture = ElementTree.fromstring(drawn(path, "svg"))
    boxes = boxes_in(picture)
    graph = json.loads(drawn(path, "json"))
    places = dict(zip((vertex["id"] for vertex in graph["vertices"]), boxes, strict=True))
    assert all(places[edge["from"]][3] < places[edge["to"]][1] for edge in graph["edges"])
    for one, other in itertools.combinations(boxes, 2):
        assert one[2] < other[0] or other[2] < one[0] or one[3] < other[1] or other[3] < one[1]
    width, height = float(picture.get("width")), float(picture.get("height"))
    assert all(left >= 0 and top >= 0 and right <= width and bottom <= height for left, top, right, bottom in boxes)


@pytest.mark.parametrize("seed", range(4))
def test_boxes_never_overlap_and_edges_lead_down(tmp_path, seed):
    random = np.random.default_rng(seed)
    body = " ".join(f"t{n} = Add(t{random.integers(n)}, t{random.integers(n)})" for n in range(1, 60))
    assert_tidy(saved(model_of(f"(float[2] t0) => (t59, t58) {{ {body} }}"), tmp_path))


@needs_corpus
@pytest.mark.parametrize("name", ["ic_f32", "ultraface", "silero_vad"])
def test_real_models_are_drawn_tidily(name):
    assert_tidy(product.CORPUS / name)


def test_drawings_show_shapes_blockers_and_subgraphs(tmp_path):
    path = saved(model_of(BRANCHES), tmp_path)
    texts = [text.text for text in ElementTree.fromstring(drawn(path, "svg")).iter(f"{SVG}text")]
    assert {"2x3", "bool scalar", "then_branch", "else_branch", "Mystery", "BLOCKER: unsupported"} <= set(texts)
    dot = drawn(path, "dot")
    assert dot.count("subgraph cluster_") == 2
    assert dot.count("BLOCKER") == 3
    graph = json.loads(drawn(path, "json"))
    (branching,) = (vertex for vertex in graph["vertices"] if vertex["kind"] == "node")
    assert sorted(edge["tensor"] for edge in graph["edges"] if edge["to"] == branching["id"]) == ["c", "x"]
    inner = branching["subgraphs"]["else_branch"]["vertices"]
    assert [vertex["name"] for vertex in inner if vertex["blocked"]] == ["t", "b"]


def test_names_stay_text(tmp_path):
    name = '"]; <b>&lt;\\N\x1b[2J\n\u009b@@'
    model = model_of("(float[n, m] x) => (y) { y = Odd<a = 1>(x) }")
    node, port = model.graph.node[0], model.graph.input[0]
    node.name = node.op_type = node.attribute[0].name = node.input[0] = port.name = name
    port.type.tensor_type.shape.dim[1].dim_param = name
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString().replace(b"@@", b"\xff\xc0"))
    report = product.call("inspect", path)
    svg, dot = drawn(path, "svg"), drawn(path, "dot")
    for text in (report.stdout, report.stderr, svg, dot):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    picture = ElementTree.fromstring(svg)
    assert {element.tag.removeprefix(SVG) for element in picture.iter()} == {
        "svg",
        "g",
        "title",
        "rect",
        "text",
        "path",
    }
    assert any(text.startswith('"]; <b>&lt;') for text in picture.itertext())
    assert not re.search(r"<b|lt;|x1b", re.sub(r'"(\\.|[^"\\\n])*"', "", dot))
    assert json.loads(drawn(path, "json"))["vertices"][0]["name"].startswith(name[:-2])
    assert inspected(path)["nodes"][0]["name"].startswith(name[:-2])


def test_a_drawing_goes_to_a_file(tmp_path):
    path = saved(model_of(BRANCHES), tmp_path)
    target = tmp_path / "a, 'b'.svg"
    assert product.report("inspect", path, "-o", target) == {"format": "svg", "file": str(target)}
    assert target.read_text() == drawn(path, "svg") == product.report("inspect", path, "--graph", "svg")["graph"]
    assert_refused(product.call("inspect", path, "-o", tmp_path / "x.png"), "--graph", status=2)
    assert_refused(product.call("inspect", path, "--graph", "dot", "-o", path), "the model itself")
    assert_refused(product.call("inspect", path, "--board", "pico3"), "pico2")
    assert_refused(product.call("inspect", path, "--dim", "n=1"), "--dim n")
