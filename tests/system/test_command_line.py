"""The commands' data, options and errors."""

import json
import re
import shutil
import subprocess

import numpy as np
import onnx
import product
import pytest
from helpers import FASHION, MODELS, assert_matches_reference, assert_refused, floats, model_of, saved
from onnx import numpy_helper
from product import call

TWO_LAYER = MODELS / "two_layer/model.onnx"
ADD = "(float[1,3] a, float[1,3] b) => (float[1,3] y) { y = Add(a, b) }"


@pytest.fixture
def sample(tmp_path):
    np.save(tmp_path / "x.npy", floats(1, 16))
    return tmp_path / "x.npy"


@pytest.mark.parametrize("board", ["qemu-virt", "linux"])
def test_an_elf_runs_alone_from_any_folder(tmp_path, sample, board):
    odd = tmp_path / 'a folder, with "quotes"'
    odd.mkdir()
    shutil.copy(product.PROGRAM, odd)
    for arguments in (
        ["compile", TWO_LAYER, "--board", board, "-o", "m,1.elf"],
        ["run", "m,1.elf", "--input", sample, "--output-dir", "out", "--output-format", "pb"],
    ):
        subprocess.run(["./onnx2rv", *arguments], cwd=odd, check=True, capture_output=True)
    output = onnx.load_tensor(odd / "out/output_0.pb")
    assert output.name == "output"
    expected = product.reference(TWO_LAYER, {"input": np.load(sample)})[0]
    np.testing.assert_allclose(numpy_helper.to_array(output), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(4, 3), (4, 1, 3)])
def test_samples_run_in_turn_and_single_ones_repeat(shape):
    a, b = floats(*shape), floats(1, 3)
    result = product.run(model_of(ADD), {"a": a, "b": b}, "--march", "rv64gc")
    np.testing.assert_array_equal(result.outputs[0], a.reshape(4, 3) + b, strict=True)


@pytest.mark.parametrize("dtype", [">f4", "<f8", "<i2", "<f2"])
def test_data_of_other_types_is_converted(dtype):
    a = np.asfortranarray(np.arange(6).reshape(2, 3).astype(dtype))
    result = product.run(model_of(ADD), {"a": a, "b": a})
    np.testing.assert_array_equal(result.outputs[0], np.float32([[0, 2, 4], [6, 8, 10]]), strict=True)


def test_dimensions_are_bound_by_options_or_data(tmp_path):
    model = saved(model_of("(float[n,c,?] x) => (float[n,c,?] y) { y = Neg(x) }"), tmp_path)
    assert_refused(call("compile", model, "-o", tmp_path / "m.elf"), "--dim c=N", "--shape x=")
    assert_refused(call("compile", model, "-o", tmp_path / "m.elf", "--dim", "k=2"), "--dim k")
    assert_refused(call("compile", model, "-o", tmp_path / "m.elf", "--shape", "x=2x3"), "[2, 3]")
    assert product.compile_report(model, "--shape", "x=2x3x4")["outputs"][0]["shape"] == [2, 3, 4]
    result = product.run(model, {"x": floats(5, 2, 3)})
    assert (result.report["samples"], result.outputs[0].shape) == (5, (5, 2, 3))
    assert "batch dimension" in call("compile", TWO_LAYER, "-o", tmp_path / "m.elf").stderr


def test_weights_among_the_inputs_are_weights():
    model = model_of(ADD, b=floats(1, 3))
    assert [tensor["name"] for tensor in product.compile_report(model)["inputs"]] == ["a"]
    assert_matches_reference(model, {"a": floats(1, 3, seed=1)})


def test_saturation_is_a_warning_and_never_a_wrap(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([[30000, -30000, 1]]))
    model, data = saved(model_of(ADD), tmp_path), tmp_path / "a.npy"
    result = call("run", model, "--input", data, data, "--output-dir", tmp_path, "--json", "--precision", "q16")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (0, 1)
    assert re.search("warning: .*saturated.*--precision fixed", result.stderr)
    assert np.load(tmp_path / "output_0.npy").tolist() == [[32768, -32768, 2]]


def test_an_input_beyond_q16_sets_the_status():
    result = product.run(
        model_of("(float[2] x) => (float[2] y) { y = Tanh(x) }"), {"x": np.float32([1e6, 0])}, "--precision", "q16"
    )
    assert result.report["status"] == 1


def test_verify_fails_on_a_mismatch(tmp_path):
    shutil.copytree(MODELS / "two_layer", tmp_path / "m")
    path = tmp_path / "m/test_data_set_0/output_0.pb"
    onnx.save_tensor(numpy_helper.from_array(numpy_helper.to_array(onnx.load_tensor(path)) * 1.01), path)
    result = call("verify", tmp_path / "m")
    assert (result.returncode, "FAIL" in result.stdout) == (1, True)
    assert call("verify", tmp_path / "m/model.onnx", "--rtol", "0.02", "--atol", "1e-4").returncode == 0


@pytest.mark.parametrize("kind", ["missing", "empty", "truncated", "text", "folder"])
def test_a_bad_model_file_keeps_the_earlier_output(tmp_path, kind):
    path = tmp_path / "bad.onnx"
    contents = {"empty": b"", "truncated": (FASHION / "model.onnx").read_bytes()[:5000], "text": b"hello, world\n"}
    if kind in contents:
        path.write_bytes(contents[kind])
    if kind == "folder":
        path.mkdir()
    (tmp_path / "out.elf").write_text("earlier")
    assert_refused(call("compile", path, "-o", tmp_path / "out.elf"), path)
    assert_refused(call("compile", path, "-o", tmp_path / "lib", "--emit", "lib"), path)
    assert (tmp_path / "out.elf").read_text() == "earlier"
    assert {entry.name for entry in tmp_path.iterdir()} <= {"bad.onnx", "out.elf"}


def test_unsupported_operators_are_listed_together(tmp_path):
    model = model_of("(float[2] x) => (float[2] y) { [one] a = Fizz(x) [two] b = Buzz(a) [three] y = Fizz(b) }")
    result = call("compile", saved(model, tmp_path), "-o", tmp_path / "m.elf")
    assert_refused(result, 'Fizz: "one", "three"', 'Buzz: "two"')


def test_an_unknown_attribute_is_refused(tmp_path):
    model = model_of("(float[2] x) => (float[2] y) { [leaky] y = Relu<slope = 0.1>(x) }")
    assert_refused(call("compile", saved(model, tmp_path), "-o", tmp_path / "m.elf"), "leaky", "slope")


def test_bad_data_is_refused(tmp_path, sample):
    model = FASHION / "model.onnx"
    assert_refused(call("run", model, "--input", sample), sample, "[1, 16]", "[1, 1, 28, 28]")
    assert_refused(call("run", model, "--input", f"picture={sample}"), "picture", "image")
    assert_refused(call("run", model), "--input image=FILE")
    assert_refused(call("run", model, "--input", tmp_path / "none.npy"), "none.npy")
    sample.write_bytes(sample.read_bytes()[:-3])
    assert_refused(call("run", TWO_LAYER, "--input", sample), sample)


def test_missing_tools_say_what_to_install(tmp_path, sample):
    product.report("compile", TWO_LAYER, "-o", tmp_path / "m.elf")
    bare = {"env": {"PATH": str(tmp_path)}}
    assert_refused(call("compile", TWO_LAYER, "-o", tmp_path / "n.elf", **bare), "apt install gcc-riscv64-unknown-elf")
    assert_refused(call("run", tmp_path / "m.elf", "--input", sample, **bare), "apt install qemu-system-misc")
    assert call("compile", TWO_LAYER, "-o", tmp_path / "m.s", **bare).returncode == 0


@pytest.mark.parametrize(
    ("board", "patch", "words"),
    [
        ("qemu-virt", b"\0\0\0\0", "illegal instruction (mcause 2)"),
        ("linux", b"\0\0\0\0", "Illegal instruction"),
        ("qemu-virt", b"\x6f\0\0\0", "--timeout"),  # a jump to itself
    ],
)
def test_a_broken_firmware_is_reported(tmp_path, sample, board, patch, words):
    elf = tmp_path / "m.elf"
    product.report("compile", TWO_LAYER, "-o", elf, "--board", board)
    listing = subprocess.check_output(["riscv64-unknown-elf-objdump", "-F", "--disassemble=net_run", elf], text=True)
    offset = int(re.search(r"<net_run> \(File Offset: (\w+)\)", listing)[1], 16)
    contents = elf.read_bytes()
    elf.write_bytes(contents[:offset] + patch + contents[offset + len(patch) :])
    assert_refused(call("run", elf, "--input", sample, "--timeout", "2"), words)


@pytest.mark.parametrize(
    "arguments",
    [[], ["compile"], ["convert"], ["compile", TWO_LAYER], ["run", TWO_LAYER, "--precision", "q8"]]
    + [["run", TWO_LAYER, *option] for option in (["--shape", "input"], ["--dim", "batch=x"], ["--name", "a-b"])],
)
def test_wrong_usage_exits_with_2(arguments):
    assert_refused(call(*arguments), status=2)


def test_json_is_all_that_is_printed(tmp_path):
    assert "error" in json.loads(call("compile", tmp_path / "none", "-o", tmp_path / "m", "--json").stdout)
    assert [board["name"] for board in product.report("boards")][:2] == ["qemu-virt", "linux"]
    assert "Conv" in [operator["name"] for operator in product.report("ops")]
