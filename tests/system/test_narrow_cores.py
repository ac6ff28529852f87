"""Vector code on a core whose VLEN is less than `--march` promised."""

import json
import select
import subprocess

import numpy as np
import product
import pytest
from helpers import BARE_LINUX_PROGRAM, MODELS, assert_refused, floats, model_of, saved

DENSE = MODELS / "two_layer/model.onnx"
WIDE = ("--march", "rv64gcv_zvl256b")
PATIENCE = 60

STATEFUL = model_of(
    """(float[1, 200] x, float[1, 200] total) => (float[1, 200] y, float[1, 200] sum) {
    sum = Add(x, total) y = MatMul(sum, w) }""",
    w=floats(200, 200),
)

# Writes the statuses and the header's macros, and then the arena.
CALLER = (
    BARE_LINUX_PROGRAM
    + r"""
void _start(void) {
  for (int index = 0; index < NET_ARENA_SIZE; ++index) ((volatile unsigned char *)arena)[index] = 0x11;
  net_reset(arena);
  static int results[5] = {0, 0, 0, NET_STATUS_NARROW_CORE, NET_VLEN};
  results[0] = net_run(arena);
  while ((results[1] = net_step(arena)) == NET_STATUS_MORE_LAYERS) {}
  results[2] = NET_HARTS == 1 || results[0] < 0 ? net_run_hart(arena, NET_HARTS - 1) : 0;
  call(64, 1, results, sizeof results);
  call(64, 1, arena, sizeof arena);
  call(94, 0, 0, 0);
}
"""
)


def cpu(vlen, xlen=64):
    return ["-cpu", f"rv{xlen},v=true,vlen={vlen},vext_spec=v1.0"]


def virt(elf, vlen):
    machine = ["qemu-system-riscv64", "-M", "virt", "-bios", "none", "-nodefaults", "-display", "none"]
    return [*machine, *cpu(vlen), "-serial", "stdio", "-kernel", elf]


@pytest.mark.parametrize(
    ("march", "vlen", "options"),
    [
        ("rv64gcv_zvl256b", 256, ()),
        ("rv64gcv_zvl1024b", 1024, ("--standalone",)),
        ("rv32imc_zve32x_zvl512b", 512, ("--harts", 2)),
        ("rv32imafc_zve32f_zvl256b", 256, ("--harts", 2, "--standalone")),
    ],
)
def test_a_library_returns_minus_three_and_leaves_the_tensors_alone(tmp_path, march, vlen, options):
    options = ("--march", march, "--state", "sum=total", *options)
    described = product.report("compile", saved(STATEFUL, tmp_path), "--emit", "lib", "-o", tmp_path, *options)
    assert described["vlen"] == vlen
    (tmp_path / "main.c").write_text(CALLER)
    plain = {"lp64d": "rv64gc", "ilp32": "rv32imac", "ilp32f": "rv32imafc"}[described["mabi"]]
    flags = [f"-march={plain}", f"-mabi={described['mabi']}", "-O1", "-mno-relax", "-ffreestanding", "-nostdlib"]
    subprocess.run(["riscv64-unknown-elf-gcc", *flags, "main.c", "libnet.a", "-lgcc"], cwd=tmp_path, check=True)

    def call_on(width):
        command = [f"qemu-riscv{march[2:4]}", *cpu(width, march[2:4]), tmp_path / "a.out"]
        output = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE).stdout
        return np.frombuffer(output[:20], np.int32).tolist(), np.frombuffer(output[20:], np.uint8)

    results, arena = call_on(vlen // 2)
    assert results == [-3, -3, -3, -3, vlen]
    for tensor in described["inputs"] + described["outputs"]:
        assert (arena[tensor["offset"] :][: tensor["bytes"]] == 0x11).all()
    assert min(call_on(vlen)[0][:3]) >= 0


@pytest.mark.parametrize(("march", "vlen"), [("rv64gcv", 128), ("rv32imc_zve64x", 64), ("rv32imc_zve32x", 32)])
def test_widths_that_qemu_cannot_go_below_are_checked_too(tmp_path, march, vlen):
    assert product.report("compile", DENSE, "--march", march, "-o", tmp_path / "m.s")["vlen"] == vlen
    lines = [line.replace(",", "").split() for line in (tmp_path / "m.s").read_text().splitlines()]
    (at,) = [index for index, line in enumerate(lines) if line[:1] == ["vsetvli"] and line[1] != "zero"]
    asked, needed, branch = lines[at : at + 3]
    assert asked[2:5] == ["zero", "e8", "m1"]
    assert (needed[0], needed[2]) == ("li", str(vlen // 8))
    assert branch[:3] == ["bltu", asked[1], needed[1]]


@pytest.mark.parametrize("harts", [1, 2])
def test_a_linux_executable_says_so_and_exits_with_one(tmp_path, harts):
    product.report("compile", DENSE, "--board", "linux", *WIDE, "--harts", harts, "-o", tmp_path / "m")

    def start(vlen, *arguments):
        return subprocess.run(["qemu-riscv64", *cpu(vlen), tmp_path / "m", *arguments], capture_output=True, text=True)

    result = start(128, "--repeat", "1", "--json")
    assert_refused(result, "at least 256 bits", "have 128", "zvl128b")
    assert list(json.loads(result.stdout)) == ["error"]
    assert start(128, "--help").returncode == 0
    assert start(256, "--repeat", "1").returncode == 0


def test_a_firmware_for_qemu_says_so_and_exits_with_one(tmp_path):
    product.report("compile", DENSE, *WIDE, "-o", tmp_path / "m.elf")
    result = subprocess.run(virt(tmp_path / "m.elf", 128), input="", capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert "at least 256 bits" in result.stdout


@pytest.mark.parametrize(("vlen", "words"), [(128, ["status -3", "at least 256 bits", "FAIL"]), (256, ["PASS"])])
def test_a_self_test_says_so(tmp_path, vlen, words):
    example = product.ROOT / "examples/own_board"
    description = json.loads((example / "board.json").read_text())
    description.update(march=WIDE[1], sources=[str(example / "board.c")])
    (tmp_path / "board.json").write_text(json.dumps(description))
    sample = DENSE.parent / "test_data_set_0"
    product.report("compile", DENSE, "--board", tmp_path, "--self-test", sample, "-o", tmp_path / "m.elf")
    text = ""
    with subprocess.Popen(virt(tmp_path / "m.elf", vlen), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as machine:
        try:
            while " cycles" not in text:
                assert select.select([machine.stdout], [], [], PATIENCE)[0] and machine.poll() is None, text
                text += machine.stdout.read1().decode()
        finally:
            machine.kill()
    assert all(word in text for word in words), text


def test_run_names_the_status(tmp_path):
    """The manifest is made to promise less than the code needs, so that `run` starts a narrow QEMU."""
    elf = tmp_path / "m"
    product.report("compile", DENSE, "--board", "linux", *WIDE, "-o", elf)
    elf.write_bytes(elf.read_bytes().replace(b'"rv64gcv_zvl256b"', b'"rv64gcv_zvl128b"'))
    np.save(tmp_path / "x.npy", floats(1, 16))
    result = product.call("run", elf, "--input", tmp_path / "x.npy", "--json")
    assert_refused(result, "status -3", "narrower", "--march")
    assert json.loads(result.stdout)["status"] == -3
