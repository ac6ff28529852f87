"""Finding where a model goes wrong: verify's figures and sources, --labels, --layers, --trace, --dump and --top."""

import json
import os
import subprocess

import numpy as np
import onnx
import product
import pytest
from helpers import FASHION, MODELS, assert_refused, floats, model_of, needs_corpus, saved
from onnx import numpy_helper
from product import CORPUS, call

IMAGES, LABELS = np.load(FASHION / "images.npy"), np.load(FASHION / "labels.npy")
MODEL = FASHION / "model.onnx"
FASHION_INPUT = ["--input", FASHION / "images.npy"]
X = floats(1, 2, 6, 5)


def chain(first=1.0, second=1.0):
    return model_of(
        """(float[1, 2, 6, 5] x) => (float[1, 4] y) {
        conv = Conv<pads = [1, 1, 1, 1]>(x, w) active = Relu(conv) deep = Conv(active, v) bent = Tanh(deep)
        flat = Flatten(bent) y = MatMul(flat, m) }""",
        w=floats(5, 2, 3, 3, scale=0.3 * first),
        v=floats(3, 5, 3, 3, scale=0.2 * second),
        m=floats(36, 4, scale=0.3),
    )


def verified(*arguments):
    result = call("verify", *arguments, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == int(not report["passed"]), result.stderr
    return report["data_sets"][0]


def files(folder, **arrays):
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values)
    return [folder / f"{name}.npy" for name in arrays]


def every_tensor(model, feeds):
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output]
    exposed.graph.ClearField("output")
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(zip(names, product.reference(exposed, feeds), strict=True))


def fashion_scores():
    return np.concatenate([product.reference(MODEL, {"image": image[None]})[0] for image in IMAGES])


def test_the_figures_are_numpys(tmp_path):
    samples = floats(8, 2, 6, 5)
    actual = np.concatenate([product.reference(chain(), {"x": sample[None]})[0] for sample in samples])
    expected = actual + floats(8, 4, scale=1.5)
    x, y = files(tmp_path, x=samples, y=expected)
    (output,) = verified(saved(chain(), tmp_path), "--input", x, "--expect", y)["outputs"]
    assert (output["passed"], output["expected_from"]) == (False, "file")
    assert output["max_error"] == pytest.approx(np.abs(actual - expected).max(), abs=1e-3)
    assert output["mean_error"] == pytest.approx(np.abs(actual - expected).mean(), abs=1e-3)
    assert output["cosine"] == pytest.approx(
        np.vdot(actual, expected) / np.linalg.norm(actual) / np.linalg.norm(expected), abs=1e-4
    )
    assert 0 < output["top1_agreement"] == (actual.argmax(1) == expected.argmax(1)).mean() < 1
    assert verified(tmp_path / "model.onnx", "--input", x, "--expect", f"y={y}", "--atol", 9)["passed"]


def test_the_interpreter_stands_in_for_expected_values(tmp_path):
    model = model_of(
        """(float[1, 3] x, float[1, 3] s) => (float[1, 3] y, int64[1, n] z) {
        y = Add(x, s) t = Relu(y) u = Squeeze(t) z = NonZero(u) }"""
    )
    (x,) = files(tmp_path, x=np.float32([[1, -2, 3], [0.5, 0, 1], [2, 1, -1]]))
    report = verified(saved(model, tmp_path), "--input", x, "--state", "y=s")
    assert report["passed"]
    assert [(output["expected_from"], output["peak"]) for output in report["outputs"]] == [
        ("interpreter", 4),
        ("interpreter", 2),
    ]


@pytest.mark.parametrize("wrong", [0, 1])
def test_a_folder_with_an_inputs_json(tmp_path, wrong):
    (tmp_path / "data").mkdir()
    saved(chain(), tmp_path / "data")
    onnx.save_tensor(numpy_helper.from_array(X), tmp_path / "data/in.pb")
    files(tmp_path, out=product.reference(chain(), {"x": X})[0] + wrong)
    listed = {"inputs": ["data/in.pb"], "outputs": ["out.npy"], "modelpath": "data\\model.onnx"}
    (tmp_path / "inputs.json").write_text(json.dumps(listed), encoding="utf-8-sig")
    assert verified(tmp_path)["passed"] == verified(tmp_path / "inputs.json")["passed"] == (not wrong)
    (tmp_path / "inputs.json").write_text('{"input": []}')
    assert_refused(call("verify", tmp_path), "inputs.json", "modelpath")


def test_labels_give_accuracy_and_a_confusion_matrix(tmp_path):
    labels = LABELS.copy()
    labels[:3] = (labels[:3] + 1) % 10
    predictions = fashion_scores().argmax(1)
    plain, hot, short, beyond = files(
        tmp_path, plain=labels, hot=np.eye(10)[labels], short=labels[1:], beyond=labels + 10
    )
    confusion = np.zeros((10, 10), int)
    np.add.at(confusion, (labels, predictions), 1)
    options = [MODEL, *FASHION_INPUT, "--expect", *files(tmp_path, scores=fashion_scores()), "--labels"]
    for file in (plain, hot):
        report = verified(*options, file)
        assert report["accuracy"] == report["expected_accuracy"] == (labels == predictions).mean() < 1
        assert report["confusion"] == confusion.tolist()
    assert "9 Ankle boot" in call("verify", *options, plain, "--classes", FASHION / "classes.txt").stdout
    assert_refused(call("verify", *options, short), "short.npy", f"{len(labels)} samples")
    assert_refused(call("verify", *options, beyond), "beyond.npy", "count from 0")


@pytest.mark.parametrize(
    ("scales", "nodes", "advice"),
    [
        ((1, 1), None, ""),
        ((1e5, 1e-5), ["conv", "active"], "ends at 32768"),
        ((1e-4, 1e4), ["deep"], "Scale that layer up"),
    ],
)
def test_layers_name_the_first_that_drifts(tmp_path, scales, nodes, advice):
    options = ["--layers", "--board", "pico2", "--precision", "q16"]
    report = verified(saved(chain(*scales), tmp_path), "--input", *files(tmp_path, x=X), *options)
    tensors = every_tensor(chain(*scales), {"x": X})
    assert [layer["tensor"] for layer in report["layers"]] == list(tensors)
    for layer in report["layers"]:
        assert layer["peak"] == pytest.approx(np.abs(tensors[layer["tensor"]]).max(), rel=1e-4)
    assert report["layers"][1]["saturated"] == (tensors["active"] >= 32768).sum()
    assert (report["first_drift"] or {"nodes": None})["nodes"] == nodes
    assert nodes is None or advice in report["first_drift"]["advice"]


def test_layers_show_calibration_that_is_unlike_the_inputs(tmp_path):
    x, good, faint = files(tmp_path, x=X, good=floats(40, 2, 6, 5), faint=floats(40, 2, 6, 5, scale=0.1))
    options = [saved(chain(), tmp_path), "--input", x, "--layers", "--precision", "int8", "--calibrate"]
    healthy = verified(*options, good)
    assert healthy["first_drift"] is None
    assert all(1e-3 < layer["relative_error"] < 0.1 for layer in healthy["layers"])
    drift = verified(*options, faint)["first_drift"]
    assert drift["nodes"] == ["conv", "active"]
    assert "calibrate with data" in drift["advice"]


@needs_corpus
@pytest.mark.parametrize("position", [0, 4, 7])
def test_layers_name_the_layer_of_a_real_model_that_saturates(tmp_path, position):
    model = onnx.load(CORPUS / "ic_f32/model.onnx")
    node = [node for node in model.graph.node if node.op_type == "Conv"][position]
    (weight,) = (tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(3e4), weight.name))
    data = CORPUS / "ic_f32/test_data_set_0/input_0.pb"
    report = verified(saved(model, tmp_path), "--input", data, "--layers", "--precision", "q16")
    assert node.name in report["first_drift"]["nodes"]


def test_a_quantised_layer_ends_at_its_quantiser(tmp_path):
    model = model_of(
        """(float[1, 2, 6, 5] x) => (float[1, 3, 4, 3] y) {
        q = QuantizeLinear(x, step, zero) r = DequantizeLinear(q, step, zero) v = DequantizeLinear(w, step, zero)
        conv = Conv(r, v) active = Relu(conv) codes = QuantizeLinear(active, step, zero)
        y = DequantizeLinear(codes, step, zero) }""",
        w=np.int8(floats(3, 2, 3, 3, scale=9)),
        step=np.float32(0.03),
        zero=np.int8(0),
    )
    layers = verified(saved(model, tmp_path), "--input", *files(tmp_path, x=X), "--layers")["layers"]
    assert [layer["tensor"] for layer in layers if not layer["fused"]] == ["q", "codes", "y"]


def test_trace_and_dump_hold_every_node_as_onnx_has_it(tmp_path):
    model = chain()
    model.graph.node[2].output[0] = model.graph.node[3].input[0] = '../"odd"/\x1b name'
    tensors = every_tensor(model, {"x": X})
    trace = product.run(model, {"x": X}, "--trace", "--dump", tmp_path / "dump").report["trace"]
    index = json.loads((tmp_path / "dump/index.json").read_text())
    assert [path.name for path in tmp_path.iterdir()] == ["dump"]
    for traced, dumped, (name, values) in zip(trace, index["nodes"], tensors.items(), strict=True):
        assert (traced["tensor"], dumped["tensor"], traced["shape"]) == (name, name, list(values.shape))
        np.testing.assert_allclose(traced["first_values"], values.ravel()[:6], atol=1e-3)
        np.testing.assert_allclose(np.load(tmp_path / "dump" / dumped["file"]), values, atol=1e-3, strict=True)
    for dumped, weight in zip(index["weights"], model.graph.initializer, strict=True):
        np.testing.assert_array_equal(np.load(tmp_path / "dump" / dumped["file"]), numpy_helper.to_array(weight))
    printed = call("run", saved(model, tmp_path), "--input", *files(tmp_path, x=X), "--trace").stdout
    assert "Tanh" in printed and "\x1b" not in printed


@pytest.mark.parametrize("form", ["lines", "windows", "list", "object"])
def test_top_names_the_best_classes(tmp_path, form):
    names = (FASHION / "classes.txt").read_text().splitlines()
    (tmp_path / "names").write_bytes(
        {
            "lines": "\n".join(names).encode(),
            "windows": ("\r\n".join(names) + " \r\n\r\n").encode("utf-16"),
            "list": json.dumps(names).encode(),
            "object": json.dumps(dict(enumerate(names))).encode(),
        }[form]
    )
    (output,) = product.run(MODEL, {"image": IMAGES[:2]}, "--top", 2, "--classes", tmp_path / "names").report["outputs"]
    best = np.argsort(-fashion_scores()[:2])[:, :2]
    assert [[entry["name"] for entry in sample] for sample in output["top"]] == np.array(names)[best].tolist()


def test_a_wrong_number_of_class_names_is_refused(tmp_path):
    (tmp_path / "names.txt").write_text("class\n" + (FASHION / "classes.txt").read_text())
    assert_refused(
        call("run", FASHION / "model.onnx", *FASHION_INPUT, "--classes", tmp_path / "names.txt"), "11 classes"
    )


@pytest.mark.parametrize(
    ("arguments", "suggestion", "status"),
    [
        (["comple"], "compile", 2),
        (["compile", MODEL, "-o", "m.s", "--precison", "q16"], "--precision", 2),
        (["compile", MODEL, "--outptu", "m.s"], "--output", 2),
        (["compile", MODEL, "-o", "m.s", "--board", "Pico-2"], "pico2", 1),
        (["compile", MODEL, "-o", "m.s", "--board", "esp32"], "esp32c3", 1),
        (["compile", MODEL, "-o", "m.s", "--shape", "imgae=1x1x28x28"], "image", 1),
        (["run", MODEL, "--input", f"imag={FASHION / 'images.npy'}"], "image", 1),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(tmp_path, arguments, suggestion, status):
    assert_refused(call(*arguments, cwd=tmp_path), f'did you mean "{suggestion}"?', status=status)


@pytest.mark.parametrize("command", ["compile", "run", "verify", "flash", "inspect", "profile"])
def test_help_has_examples_with_real_options(command):
    options, examples = call(command, "--help").stdout.split("Examples:")
    assert f"onnx2rv {command} " in examples
    assert all(word in options for word in examples.split() if word.startswith("--"))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([product.PROGRAM, "verify", MODELS / "two_layer"], stdout=theirs, env=environment, check=True)
    assert (b"\x1b[32mPASS" in os.read(ours, 4096)) == (not no_color)
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in call("verify", MODELS / "two_layer", env=environment).stdout
