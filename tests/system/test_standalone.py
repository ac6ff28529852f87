"""`--standalone`: the compiler's own objects and archives, held to those of the GNU tools."""

import os
import subprocess

import numpy as np
import onnx
import product
import pytest
import scaling
from helpers import BARE_LINUX_PROGRAM, FASHION, assert_refused, floats, model_of, needs_corpus, saved
from onnx import numpy_helper
from product import CORPUS

NO_TOOLS = {**os.environ, "PATH": ""}
LINKERS = ["riscv64-unknown-elf-ld", "ld.lld"]
CNN = FASHION / "model.onnx"

# Reads the first input, and writes the whole arena.
PROGRAM = (
    BARE_LINUX_PROGRAM
    + r"""
void _start(void) {
  net_reset(arena);
  call(63, 0, net_input_0(arena), NET_INPUT_0_SIZE * sizeof *net_input_0(arena));
  const int status = net_run(arena);
  call(64, 1, arena, sizeof arena);
  call(94, status, 0, 0);
}
"""
)


def tool(name, *arguments):
    command = [name if name in LINKERS else f"riscv64-unknown-elf-{name}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def without_tools(*arguments):
    return product.call(*arguments, "--standalone", env=NO_TOOLS)


def both_libraries(folder, model, *options):
    own = without_tools("compile", model, "--emit", "lib", "-o", folder / "own", *options)
    assert own.returncode == 0, own.stderr
    described = product.report("compile", model, "--emit", "lib", "-o", folder / "gnu", *options)
    texts = [
        {file.name: file.suffix == ".a" or file.read_text() for file in (folder / maker).iterdir()}
        for maker in ("own", "gnu")
    ]
    assert texts[0] == texts[1]
    return described, *(next((folder / maker).glob("*.a")) for maker in ("own", "gnu"))


def linked(linker, described, *files):
    """With a libgcc of the same ABI."""
    march = {"ilp32e": "rv32e", "ilp32": "rv32i", "ilp32f": "rv32if", "lp64": "rv64i", "lp64d": "rv64ifd"}
    libgcc = tool("gcc", f"-march={march[described['mabi']]}", f"-mabi={described['mabi']}", "-print-libgcc-file-name")
    program = files[-1].with_name("program")
    emulation = f"elf{described['march'][2:4]}lriscv"
    tool(linker, "-m", emulation, *files, libgcc.strip(), "-o", program)
    return program


def image_of(linker, described, archive):
    """The entry point is found through the archive's index."""
    entry = f"{archive.stem.removeprefix('lib')}_run"
    script = archive.with_name("flat.ld")
    script.write_text(f"ENTRY({entry}) SECTIONS {{ .text 0x10000 : {{ *(.text*) }} .rodata : {{ *(.*rodata*) }} }}")
    program = linked(linker, described, "-u", entry, "-T", script, archive)
    tool("objcopy", "-O", "binary", program)
    return program.read_bytes()


def description_of(archive):
    """The index, the symbols, the flags, the attributes, and the sections but for empty ones and tables."""
    header = [line for line in tool("readelf", "-hA", archive).splitlines() if "Flags" in line or "Tag_" in line]
    # Newer assemblers spell out the two halves of A, which lengthens the attributes and says nothing more.
    header = [line.replace("_zaamo1p0_zalrsc1p0", "") for line in header]
    rows = [line.split() for line in tool("objdump", "-hw", archive).splitlines() if "2**" in line]
    sections = [row[1:3] + row[6:] for row in rows if int(row[2], 16) > 0 or row[1].startswith(".note")]
    sections = [row[:1] + row[2:] if row[0] == ".riscv.attributes" else row for row in sections]
    return sorted(tool("nm", "-sS", archive).splitlines()), header, sections


def assert_same_library(folder, model, *options):
    described, own, gnu = both_libraries(folder, model, *options)
    assert description_of(own) == description_of(gnu)
    for linker in LINKERS:
        image = image_of(linker, described, own)
        assert len(image) >= described["code_bytes"] + described["weight_bytes"]
        assert image == image_of(linker, described, gnu), linker
    return described, own, gnu


@pytest.mark.parametrize(
    "options",
    [
        "--march rv32ec",
        "--march rv32i --name a_name_too_long_for_a_header",
        "--march rv32imafc_zve32f",
        "--march rv32imafc --mabi ilp32",
        "--march rv32imf_zca",
        "--march rv64g_zca --mabi lp64",
        "--march rv32imc_zve64x --precision int8",
        "--march rv64gcv --harts 3",
        "--march rv64imac_zba_zbb --precision int8",
        "--board longan-nano --precision int8",
    ],
)
def test_libraries_are_those_of_the_gnu_tools(tmp_path, options):
    calibration = ["--calibrate", FASHION / "images.npy"] if "int8" in options else []
    assert_same_library(tmp_path, CNN, *options.split(), *calibration)


def test_sizes_that_a_run_chooses(tmp_path):
    model = model_of("(float[n,8] x) => (y) { p = MatMul(x, w) \n y = Softmax(p) }", w=floats(8, 5))
    assert_same_library(tmp_path, saved(model, tmp_path), "--dim", "n=1..9")


def test_no_weights(tmp_path):
    assert_same_library(tmp_path, saved(model_of("(float[4] x) => (y) { y = Relu(x) }"), tmp_path))


def test_far_weights(tmp_path):
    model = model_of(
        "(int64[1] row) => (y) { r = Gather(t, row) \n y = Mul(r, s) }", t=floats(4200, 1024), s=floats(1024)
    )
    _, own, _ = assert_same_library(tmp_path, saved(model, tmp_path), "--board", "linux")
    assert "net_constant_1_far" in tool("nm", own)


@pytest.mark.long
def test_jumps_that_take_a_register(tmp_path):
    _, own, _ = assert_same_library(tmp_path, saved(scaling.model_of(scaling.KINDS["one wide Concat"], 3000), tmp_path))
    assert "\tjr\t" in tool("objdump", "-d", own)


def test_compiles_to_the_same_bytes(tmp_path):
    for copy in ("a", "b"):
        product.report("compile", CNN, "--standalone", "--emit", "lib", "-o", tmp_path / copy)
    assert (tmp_path / "a/libnet.a").read_bytes() == (tmp_path / "b/libnet.a").read_bytes()


def corpus_options(folder):
    """What `verify` takes from a folder's data: the shapes that the model leaves open."""
    graph = onnx.load(folder / "model.onnx").graph
    weights = {tensor.name for tensor in graph.initializer}
    names = [value.name for value in graph.input if value.name not in weights]
    shapes = [onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb").dims for index in range(len(names))]
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in zip(names, shapes, strict=True) if shape]


@needs_corpus
@pytest.mark.parametrize("name", sorted(model.parent.name for model in CORPUS.glob("*/model.onnx")))
@pytest.mark.long
def test_every_corpus_model(tmp_path, name):
    described, _, _ = assert_same_library(tmp_path, CORPUS / name / "model.onnx", *corpus_options(CORPUS / name))
    assert described["precision"] in ("fixed", "int8")


@needs_corpus
@pytest.mark.parametrize(("name", "march"), [("kws_f32", "rv32imac"), ("vww_int8", "rv32i"), ("ic_f32", "rv64gc")])
def test_linked_programs_give_the_same_outputs(tmp_path, name, march):
    described, own, gnu = both_libraries(tmp_path, CORPUS / name / "model.onnx", "--march", march)
    sample, expected = (
        numpy_helper.to_array(onnx.load_tensor(CORPUS / name / f"test_data_set_0/{role}_0.pb"))
        for role in ("input", "output")
    )
    if described["precision"] == "q16":
        sample = np.round(sample * 65536).astype(np.int32)
    (tmp_path / "input").write_bytes(sample.tobytes())
    (tmp_path / "main.c").write_text(PROGRAM)
    target = [f"-march={march}", f"-mabi={described['mabi']}", "-mno-relax", "-ffreestanding"]
    tool("gcc", "-O1", *target, "-I", own.parent, "-c", tmp_path / "main.c", "-o", tmp_path / "main.o")

    def output_of(linker, archive):
        command = [f"qemu-riscv{march[2:4]}", linked(linker, described, tmp_path / "main.o", archive)]
        with (tmp_path / "input").open("rb") as data:
            arena = subprocess.run(command, stdin=data, check=True, capture_output=True).stdout
        (output,) = described["outputs"]
        return np.frombuffer(arena, sample.dtype, expected.size, output["offset"]).tolist()

    reference = output_of(LINKERS[0], gnu)
    assert np.argmax(reference) == expected.argmax()
    assert [output_of(linker, own) for linker in LINKERS] == [reference, reference]


@pytest.mark.parametrize("kind", ["asm", "ir"])
def test_text_comes_with_the_size_of_the_code(tmp_path, kind):
    arguments = ["compile", CNN, "--emit", kind, "-o", tmp_path / "text", "--json"]
    assert without_tools(*arguments).stdout == product.call(*arguments).stdout
    assert f'"code_bytes": {product.compile_report(CNN)["code_bytes"]}' in without_tools(*arguments).stdout


@pytest.mark.long
def test_a_chip_is_measured_without_tools(tmp_path):
    arguments = ["compile", CNN, "--board", "ch32v003", "--emit", "lib", "-o", tmp_path]
    refusal = without_tools(*arguments)
    assert_refused(refusal, "does not fit ch32v003")
    assert refusal.stderr == product.call(*arguments).stderr


def test_a_firmware_runs_the_same():
    feeds = {"image": np.load(FASHION / "images.npy")[:2]}
    own, gnu = (product.run(CNN, feeds, *options) for options in (["--standalone"], []))
    np.testing.assert_array_equal(own.outputs[0], gnu.outputs[0])
    assert own.report["instructions"] == gnu.report["instructions"]


@pytest.mark.parametrize("board", ["qemu-virt", "pico2"])
def test_a_firmware_still_needs_gcc(tmp_path, board):
    result = without_tools("compile", CNN, "--board", board, "-o", tmp_path / "net.elf")
    assert_refused(result, "gcc", "start-up code", "--emit lib")


def test_picolibc_is_refused_by_name(tmp_path):
    model = model_of("(double[4] x) => (y) { y = Sin(x) }")
    model.graph.node[0].name = "wave"
    arguments = ["compile", saved(model, tmp_path), "--march", "rv64gc", "--emit", "lib", "-o", tmp_path / "net"]
    assert_refused(without_tools(*arguments), 'Sin "wave"', "routine sin,", "leave out --standalone", "q16")
    assert not (tmp_path / "net").exists()
    assert without_tools(*arguments, "--precision", "q16").returncode == 0
