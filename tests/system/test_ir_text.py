"""The tests in tests/ir_text, which are IR with the expected IR or assembly beside it, and `opt` itself.

Each `; RUN: OPTIONS` line of a file runs `opt FILE OPTIONS`, and FileCheck matches the file's `CHECK` lines against
what that prints and writes. `; RUN: OPTIONS | PREFIX` uses the lines with another prefix.
"""

import re
import shlex
import subprocess

import onnx
import product
import pytest
from helpers import MODELS, assert_refused, needs_corpus

import onnx2rv

FOLDER = product.ROOT / "tests/ir_text"
FILES = sorted(FOLDER.rglob("*.ir"))
TINY = """input "x": float32[2]
output "y": float32[2]
constant @w: float32[1, 2, 2] = {1, 2, 3, 4}

block0(%x: float32[2]):
  %sums: float32[1, 1, 1, 2] = contract %x: float32[1, 1, 1, 2], @w groups 1
  %y: float32[2] = compute
    for i < 2: [i] = max(%sums[i], 0)
  return %y
"""


def runs_of(file):
    lines = re.findall(r"^; RUN:(.*)$", file.read_text(), re.MULTILINE)
    return [(shlex.split(line.partition("|")[0]), line.partition("|")[2].strip() or "CHECK") for line in lines]


def opt(source, output, *options):
    result = product.call("opt", source, "-o", output, *options)
    assert result.returncode == 0, result.stderr
    return result.stderr + output.read_text()


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(FOLDER)))
def test_gives_what_the_file_expects(file, tmp_path):
    assert runs_of(file)
    for options, prefix in runs_of(file):
        text = opt(file, tmp_path / "out", *options)
        check = ["FileCheck-19", file, f"--check-prefix={prefix}"]
        result = subprocess.run(check, input=text, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_every_pass_and_every_generator_has_a_test():
    passes = re.findall(r'^PASS\(\w+, "(.*)"', (product.ROOT / "ir/passes/passes.def").read_text(), re.MULTILINE)
    tested = {word for file in FILES for options, _ in runs_of(file) for word in options}
    assert passes
    assert set(passes) <= tested
    generators = re.findall(
        r"^GENERATOR\(offer(\w+?)s?\)", (product.ROOT / "backend/kernels/generators.def").read_text(), re.M
    )
    assert generators
    assert [name for name in generators if not list(FOLDER.glob(f"kernels/{name.lower()}*.ir"))] == []


def assert_survives_as_text(model, folder, *options):
    """The text comes back the same, and gives the assembly that the model itself does."""
    product.report("compile", model, "-o", folder / "first.ir", "--standalone", *options)
    assert opt(folder / "first.ir", folder / "second.ir") == (folder / "first.ir").read_text()
    product.report("compile", model, "-o", folder / "direct.s", "--standalone", *options)
    assert opt(folder / "first.ir", folder / "by_text.s") == (folder / "direct.s").read_text()


@pytest.mark.parametrize("name", ["two_layer", "operator_tour", "fashion_cnn"])
def test_the_projects_models_survive_as_text(name, tmp_path):
    assert_survives_as_text(MODELS / name / "model.onnx", tmp_path)


def test_a_calibrated_model_survives_as_text(tmp_path):
    folder = MODELS / "fashion_cnn"
    assert_survives_as_text(
        folder / "model.onnx", tmp_path, "--precision", "int8", "--calibrate", folder / "images.npy"
    )


@needs_corpus
@pytest.mark.parametrize("model", sorted(product.CORPUS.glob("*/model.onnx")), ids=lambda model: model.parent.name)
@pytest.mark.long
def test_every_corpus_model_survives_as_text(model, tmp_path):
    graph = onnx.load(model).graph
    weights = {weight.name for weight in graph.initializer}
    options = []
    for index, name in enumerate(each.name for each in graph.input if each.name not in weights):
        data = onnx.load_tensor(model.parent / f"test_data_set_0/input_{index}.pb")
        options += ["--shape", f"{name}={'x'.join(map(str, data.dims))}"]
    assert_survives_as_text(model, tmp_path, *options)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max(", "most(", ["line 8", "no operation most"]),
        ("%sums[i]", "%other[i]", ["line 8", "%other is not defined"]),
        ("%sums[i]", "%sums[i + 1]", ["line 8", "may leave its tensor", "checked"]),
        ("%sums[i]", "%sums[j]", ["line 8", "j is no variable"]),
        (", 0)", ", int8(0))", ["line 8", "float32 and int8"]),
        (", 0)", ", 0) 1", ["line 8", "expected the end of the line"]),
        ("[i] = max", "[2*i] = max", ["line 7", "a store may leave its tensor"]),
        ("groups 1", "groups 0", ["line 6", "empty"]),
        ("groups 1", "stride 0x1", ["line 6", "not positive"]),
        ("groups 1", "window 2x1", ["line 6", "shapes of a contraction"]),
        ("{1, 2, 3, 4}", "{1, 2, 3}", ["line 3", "4 elements, and 3 are listed"]),
        ("{1, 2, 3, 4}", "{1, 2, ...}", ["line 3", "cut short", "--emit ir"]),
        ("2] = {1,", "2] as int4 scale 1 = {9,", ["line 3", "int4 cannot hold"]),
        ("float32[2]\noutput", "float[2]\noutput", ["line 1", "no type float"]),
        ("  return %y\n", "", ["but the file ends"]),
        ("return %y", "jump block7()", ["exactly one block returns"]),
        ('output "y": float32[2]', 'output "y": float32[3]', ["do not fit the outputs"]),
        ("block0", "state output 4 -> input 0\nblock0", ["a state's output"]),
        ("max(%sums[i], 0)", "(" * 5000, ["line 8", "nests more than"]),
        ("max(%sums[i], 0)", "t\n where t = t + 1", ["line 9", "t is no variable"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_line_and_nothing_is_lost(old, new, words, tmp_path):
    assert old in TINY
    (tmp_path / "bad.ir").write_text(TINY.replace(old, new, 1))
    (tmp_path / "out.ir").write_text("before")
    assert_refused(product.call("opt", tmp_path / "bad.ir", "-o", tmp_path / "out.ir"), "bad.ir", *words)
    assert (tmp_path / "out.ir").read_text() == "before"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_text_as_windows_saves_it(encoding, tmp_path):
    (tmp_path / "plain.ir").write_text(TINY)
    (tmp_path / "windows.ir").write_text(TINY.replace("    ", "\t"), encoding, newline="\r\n")
    assert opt(tmp_path / "windows.ir", tmp_path / "a.ir") == opt(tmp_path / "plain.ir", tmp_path / "b.ir")


def test_wrong_names_get_a_way_forward(tmp_path):
    model = MODELS / "two_layer/model.onnx"
    assert_refused(product.call("opt", model, "-o", tmp_path / "out.ir"), "is a model", "onnx2rv compile")
    wrong = product.call("opt", FILES[0], "-o", tmp_path / "out.ir", "--pass", "fuse-nest")
    assert_refused(wrong, 'did you mean "fuse-nests"', status=2)
    wrong = product.call("compile", model, "-o", tmp_path / "out.s", "--print-after", "nothing")
    assert_refused(wrong, "plan-memory", status=2)


def test_print_after_shows_the_steps_in_order_and_changes_nothing(tmp_path):
    model = MODELS / "two_layer/model.onnx"
    every = product.call("compile", model, "-o", tmp_path / "a.s", "--print-after", "all")
    steps = re.findall(r"^; after ([\w-]+)", every.stderr, re.MULTILINE)
    assert steps[:2] == ["import", "remove-dead-code"]
    assert steps[-4:] == ["isolate-terminators", "assign-encodings", "rewrite-for-format", "plan-memory"]
    one = product.call("compile", model, "-o", tmp_path / "b.s", "--print-after", "fuse-epilogues")
    assert re.findall(r"^; after (.*)", one.stderr, re.MULTILINE) == ["fuse-epilogues"]
    assert "clamp 0..inf" in one.stderr
    assert (tmp_path / "a.s").read_text() == (tmp_path / "b.s").read_text()


def test_python_runs_passes_too(tmp_path):
    (tmp_path / "in.ir").write_text(TINY)
    report = onnx2rv.opt(tmp_path / "in.ir", tmp_path / "out.ir", ["fuse-epilogues"])
    assert report["passes"] == ["fuse-epilogues"]
    assert "clamp 0..inf" in (tmp_path / "out.ir").read_text()


def test_text_of_a_later_version_is_refused(tmp_path):
    (tmp_path / "later.ir").write_text("version 2\nconstant in some new form\n")
    assert_refused(product.call("opt", tmp_path / "later.ir", "-o", tmp_path / "out.ir"), "later.ir", "upgrade")
