"""`--board linux`: the executable on its own, and the library in a glibc program."""

import io
import json
import re
import subprocess

import numpy as np
import onnx
import product
import pytest
from helpers import FASHION, MODELS, assert_refused, floats, model_of, nodes_model, saved

VECTORS = ["-cpu", "rv64,v=true,vlen=128,vext_spec=v1.0"]


class Program:
    def __init__(self, folder, model, *options):
        self.folder = folder
        self.march = product.report(
            "compile", product.model_file(model, folder), "--board", "linux", "-o", folder / "m", *options
        )["march"]

    def __call__(self, *arguments, **files):
        """Saves each of `files`, an array or its bytes, as NAME.npy."""
        for name, contents in files.items():
            (self.folder / f"{name}.npy").write_bytes(contents if isinstance(contents, bytes) else npy(contents))
        command = [f"qemu-riscv{self.march[2:4]}", "./m", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def outputs(self, *arguments, **files):
        result = self(*arguments, "--output-dir", "new/out", **files)
        assert result.returncode == 0, result.stderr
        return [np.load(path) for path in sorted((self.folder / "new/out").iterdir())]

    def assert_same_as_run(self, **feeds):
        own = self(*(f"{name}={name}.npy" for name in feeds), "--output-dir=own", **feeds)
        inputs = [f"--input={name}={name}.npy" for name in feeds]
        hosted = product.call("run", "m", *inputs, "--output-dir", "hosted", cwd=self.folder)
        assert (own.returncode, hosted.returncode) == (0, 0), own.stderr + hosted.stderr
        assert own.stdout.splitlines()[:-1] == hosted.stdout.splitlines()[:-1]
        assert own.stderr.count("warning:") == hosted.stderr.count("warning:")
        assert files_in(self.folder / "own") == files_in(self.folder / "hosted")


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


LOOKUP = model_of(
    """(float[1, 2, 3] x, int64[2] at, float[3] total) => (float[1, 2, 3] y, float[3] sum, int64[1, N] where) {
    row = Gather(table, at) y = Add(x, row) part = ReduceSum<keepdims = 0>(y, axes) sum = Add(total, part)
    big = Greater(part, zero) where = NonZero(big) }""",
    table=floats(5, 3),
    axes=np.int64([0, 1]),
    zero=np.float32(0),
)
X, AT = floats(1, 2, 3), np.int64([4, -2])


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("lookup"), LOOKUP, "--state", "sum=total")


def test_samples_run_in_turn_and_state_carries_over(lookup):
    xs, total, expected = X + np.float32([0, 0.01, 0.02]).reshape(3, 1, 1), floats(3), []
    outputs = lookup.outputs("--input", "total=t.npy", "x.npy", "-i", "at.npy", "--repeat", "2", x=xs, at=AT, t=total)
    for x in xs:
        expected.append(product.reference(LOOKUP, {"x": x[None], "at": AT, "total": total}))
        total = expected[-1][1]
    for actual, parts in zip(outputs, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(actual, np.concatenate(parts), atol=1e-5, strict=True)


def test_every_way_to_save_an_array_gives_the_same(lookup):
    x = np.float32([[[1, 2, 3], [4, 5, 6]]])
    expected = product.reference(LOOKUP, {"x": x, "at": AT, "total": np.zeros(3, np.float32)})[0]
    python2 = npy(x).replace(b"(1, 2, 3), }   ", b"(1L, 2L, 3L), }")
    kinds = [x.astype(kind) for kind in (">f4", "f8", ">f2", "u1", ">i8")]
    for file in (*kinds, np.asfortranarray(x), x[0], npy(x, (2, 0)), npy(x, (3, 0)), python2):
        np.testing.assert_allclose(lookup.outputs("x.npy", "at.npy", x=file, at=AT.astype("f4"))[0], expected)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x": b""}, "x.npy: it is empty"),
        ({"x": b"1,2,3\n4,5,6\n"}, "not in the .npy format"),
        ({"x": npy(X)[:40]}, "cut short in its .npy header"),
        ({"x": npy(X)[:-1]}, "23 of the 24 bytes"),
        ({"x": npy(X) + npy(X)}, "holds more than the shape [1, 2, 3]"),
        ({"x": npy(X).replace(b"(1, 2, 3), }" + b" " * 24, b"(9999999999999, 9999999999999, 3), }")}, "larger than"),
        ({"x": X.astype(np.complex64)}, "NumPy type 'c8'"),
        ({"x": floats(1, 3, 2)}, 'has the shape [1, 3, 2], but input "x" takes [1, 2, 3]'),
        ({"at": np.float32([1, 0.5])}, "element 1 is 0.5, which int64 cannot hold"),
        ({"at": np.uint64([2**63, 0])}, "element 0 is 9223372036854775808"),
        ({"at": np.int64([[0, 1], [5, 0]])}, "failed on sample 1 with status -1"),
        ({"x": floats(3, 2, 3), "at": np.stack([AT, AT])}, "x.npy holds 3 samples and at.npy holds 2"),
        ({"x": np.concatenate([X + 99, X - 99])}, 'output "where" has the shapes [1, 3] and [1, 0]'),
    ],
)
def test_bad_data_is_refused(lookup, files, words):
    assert_refused(lookup("x.npy", "at.npy", **{"x": X, "at": AT, **files}), words)


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        ("", 'input "x" has no data', 2),
        ("--fast", "no option --fast", 2),
        ("--repeat 0", "from 1", 2),
        ("x.npy --input", "--input needs a value", 2),
        ("x.npy", 'input "at" has no data', 1),
        ("x.npy none.npy", "cannot read none.npy: No such file", 1),
        ("z=x.npy", "its inputs are x, at, total", 1),
        ("x.npy at.npy --output-dir x.npy/out", "cannot write into x.npy/out: Not a directory", 1),
    ],
)
def test_bad_arguments_are_refused(lookup, arguments, words, status):
    result = lookup("--json", *arguments.split(), x=X, at=AT)
    assert_refused(result, words, status=status)
    assert words in json.loads(result.stdout)["error"]


def test_it_describes_and_times_itself(lookup):
    text = lookup("--help").stdout
    assert '"at": int64 [2]' in text
    assert '"where": int64 [1, up to 3], written as output_2.npy' in text
    assert lookup("--version").stdout.split()[-1] == product.call("--version").stdout.split()[-1]
    report = json.loads(lookup("--repeat", "7", "--json").stdout)
    assert report["inferences"] == 7
    assert 0 < report["min_milliseconds"] <= report["milliseconds"] <= report["max_milliseconds"]


@pytest.mark.parametrize("march", ["rv64gc", "rv32ec"])
def test_every_type_is_converted_as_run_does(tmp_path, march):
    kinds = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ"]
    edges = [0, -0.0, 1e-8, -3e-5, 2**-17, 0.1, 1 + 2**-11, 1 + 3 * 2**-8, -465, 65519, 65520, -1e30, np.inf]
    feeds = {kind: np.concatenate([edges, floats(99, scale=40)]) for kind in kinds}
    feeds |= {"BOOL": np.uint8([1, 0]), "UINT64": np.uint64([2**64 - 1]), "INT8": np.float64(-128)}
    model = nodes_model([f"Identity({kind})" for kind in feeds], feeds, opset=21)
    for port in model.graph.input:
        port.type.tensor_type.elem_type = getattr(onnx.TensorProto, port.name)
    Program(tmp_path, model, "--march", march).assert_same_as_run(**feeds)


def test_an_int8_classifier_on_two_threads(tmp_path):
    images = np.load(FASHION / "images.npy")[:3]
    np.save(tmp_path / "few.npy", images)
    options = ["--precision", "int8", "--calibrate", tmp_path / "few.npy", "--harts", "2"]
    program = Program(tmp_path, FASHION / "model.onnx", *options)
    program.assert_same_as_run(image=images)
    best = [int(product.reference(FASHION / "model.onnx", {"image": image[None]})[0].argmax()) for image in images]
    assert json.loads(program("image.npy", "--json").stdout)["outputs"][0]["argmax"] == best


def test_the_data_chooses_the_sizes(tmp_path):
    graph = "(float[batch, length, 3] x, float[length, 1] s) => (float[batch, length, 3] y) { y = Mul(x, s) }"
    program = Program(tmp_path, model_of(graph), "--dim", "batch=1..4", "--dim", "length=2..6")
    x, s = floats(2, 3, 5, 3), floats(5, 1)
    np.testing.assert_array_equal(program.outputs("x.npy", "s.npy", x=x, s=s)[0], (x * s).reshape(6, 5, 3))
    program.assert_same_as_run(x=x[0], s=s)
    assert program.outputs("--repeat", "1", "--dim", "length=2")[0].shape == (4, 2, 3)
    assert_refused(program("x.npy", "s.npy", x=floats(5, 5, 3)), "batch is 5", "1..4")
    assert_refused(program("x.npy", "s.npy", x=floats(1, 4, 3)), "length is 5, but elsewhere it is 4")


def test_a_core_without_vectors_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "rv64,v=false")
    program = Program(tmp_path, nodes_model(["Relu(x)"], {"x": floats(64)}), "--march", "rv64gcv")
    assert_refused(program("--repeat", "1"), "lacks an instruction of rv64")


@pytest.mark.parametrize(("options", "shared"), [((), False), (("--march", "rv64gcv", "--harts", "2"), True)])
def test_the_library_links_into_a_position_independent_program(tmp_path, options, shared):
    """The sine of a double comes from picolibc, and the product is large enough to share among the harts."""
    graph = """(float[32, 64] x) => (float[32, 48] y) {
        a = MatMul(x, w) d = Cast<to = 11>(a) s = Sin(d) b = Cast<to = 1>(s) y = Pow(base, b) }"""
    model = model_of(graph, w=floats(64, 48, scale=0.2), base=np.float32(1.7))
    product.report("compile", saved(model, tmp_path), "--board", "linux", "--emit", "lib", "-o", tmp_path, *options)

    def tool(name, *arguments):
        return subprocess.check_output([f"riscv64-linux-gnu-{name}", *arguments], cwd=tmp_path, text=True)

    strict = ["-Wall", "-Wextra", "-Werror", "-Wl,-z,text,--fatal-warnings,--no-undefined"]
    if shared:
        tool("gcc", *strict, "-shared", "-Wl,--whole-archive", "libnet.a", "-Wl,--no-whole-archive", "-o", "libnet.so")
    source = product.ROOT / "examples/linux_library/main.c"
    tool("gcc", *strict, "-pie", "-pthread", "-I.", source, "-L.", "-lnet", "-Wl,-rpath,$ORIGIN", "-o", "main")
    headers = tool("readelf", "-lW", "libnet.so" if shared else "main")
    assert "DYN" in headers
    assert "RWE" not in headers

    samples = floats(2, 32, 64)
    command = ["qemu-riscv64", *VECTORS, "-L", "/usr/riscv64-linux-gnu", tmp_path / "main"]
    lines = subprocess.check_output(command, input=samples.tobytes()).splitlines()
    for line, sample in zip(lines, samples, strict=True):
        expected = product.reference(model, {"x": sample})[0]
        assert product.error_over_peak(np.float32(line.split()), expected.ravel()) < 1e-4


@pytest.mark.parametrize("board", ["linux", "qemu-virt"])
def test_the_runtimes_own_c_is_scalar(tmp_path, board):
    """GCC 14 would vectorise it, and it must run on any core, to say there that the core does not suit the model."""
    elf = tmp_path / "model.elf"
    product.report("compile", MODELS / "two_layer/model.onnx", "--board", board, "--march", "rv64gcv", "-o", elf)
    listing = subprocess.check_output(["riscv64-unknown-elf-objdump", "--disassemble", elf], text=True)
    functions = re.findall(r"<(\S+)>:\n((?:.+\n)+)", listing)
    with_vectors = [name for name, code in functions if re.search(r"[\t,]v\d+\b", code)]
    assert with_vectors and all(name.startswith("net_") for name in with_vectors), with_vectors
