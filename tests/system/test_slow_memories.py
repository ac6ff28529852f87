"""Weights behind a slow flash, RAM that is spent on speed, and tensors in a second RAM."""

import json
import shutil
import subprocess
from collections import OrderedDict, defaultdict

import numpy as np
import product
import pytest
import unicorn
from helpers import FASHION, assert_refused, floats, model_of, saved
from unicorn import riscv_const as riscv

FLASH, RAM, SLOW_RAM = 0x10000000, 0x20000000, 0x30000000
OWN_BOARD = product.ROOT / "examples/own_board"
SMALL_CACHE = {"cache_size": "4K", "cache_ways": 2, "line_size": 8, "line_cycles": 400}
WAITS = {
    "cached": SMALL_CACHE,
    "bursts": SMALL_CACHE | {"next_line_cycles": 40, "next_line_within": 16},
    "uncached": {"line_size": 1, "line_cycles": 320, "next_line_cycles": 64},
}


def own_board(folder, **fields):
    """QEMU's virt machine as a chip, with these fields changed."""
    board = shutil.copytree(OWN_BOARD, folder / "board", dirs_exist_ok=True)
    description = json.loads((OWN_BOARD / "board.json").read_text())
    for name, value in fields.items():
        description[name] = description.get(name, {}) | value if isinstance(value, dict) else value
    (board / "board.json").write_text(json.dumps(description))
    return board


def wide_cnn(channels=37, side=7):
    """It has a layer for each generator, a residual, and numbers of channels that no tile divides."""
    model = model_of(
        f"""(float[1,{channels},{side},{side}] x) => (y) {{
        a = Conv<pads=[1,1,1,1]>(x, w, bias) s = Add(a, x) b = Relu(s)
        c = Conv<pads=[1,1,1,1], group={channels}>(b, d) e = Conv(c, p) f = Relu(e) y = Conv<strides=[2,2]>(f, q) }}""",
        w=floats(channels, channels, 3, 3, scale=0.06),
        bias=floats(channels),
        d=floats(channels, 1, 3, 3, scale=0.3),
        p=floats(61, channels, 1, 1, scale=0.15),
        q=floats(27, 61, 2, 2, scale=0.06),
    )
    return model, {"x": floats(1, channels, side, side)}


def calibration(folder, feeds):
    np.save(folder / "calibration.npy", np.concatenate([floats(8, *feeds["x"].shape[1:]), feeds["x"]]))
    return ["--calibrate", folder / "calibration.npy"]


class Library:
    """Runs a model's library on zeros in Unicorn, and lists the addresses that `net_run` loads and stores."""

    def __init__(self, model, folder, *options):
        self.manifest = product.report("compile", saved(model, folder), "--emit", "lib", "-o", folder, *options)
        self.header = (folder / "net.h").read_text()
        (folder / "layout.ld").write_text(
            f"SECTIONS {{ . = {FLASH}; .text : {{ *(.text*) . = ALIGN(64); *(.rodata*) }} }}"
        )
        for command in (
            "ld -melf32lriscv -Tlayout.ld -enet_run --whole-archive libnet.a -o net.elf",
            "objcopy -Obinary net.elf net.bin",
        ):
            subprocess.run(f"riscv64-unknown-elf-{command}".split(), cwd=folder, check=True, capture_output=True)
        listing = subprocess.check_output(["riscv64-unknown-elf-nm", folder / "net.elf"], text=True)
        self.symbols = {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}
        self.core = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        for start in (FLASH, RAM, SLOW_RAM):
            self.core.mem_map(start, 1 << 20)
        self.core.mem_write(FLASH, (folder / "net.bin").read_bytes())

    def call(self, function, *arguments):
        for index, value in enumerate([RAM, *arguments]):
            self.core.reg_write(riscv.UC_RISCV_REG_A0 + index, value)
        self.core.reg_write(riscv.UC_RISCV_REG_SP, RAM + (1 << 20))
        self.core.reg_write(riscv.UC_RISCV_REG_RA, FLASH + (1 << 19))
        self.core.emu_start(self.symbols[f"net_{function}"], FLASH + (1 << 19))
        return self.core.reg_read(riscv.UC_RISCV_REG_A0)

    def accesses(self, start=FLASH, end=RAM - 1):
        self.call("reset")
        seen = []
        kinds = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
        self.core.hook_add(kinds, lambda _, kind, address, size, *rest: seen.append((address, size)), None, start, end)
        self.core.ctl_flush_tb()
        assert self.call("run") == 0
        return seen


def misses_of(accesses, cache_bytes, ways, line):
    sets, misses = defaultdict(OrderedDict), 0
    for address, _ in accesses:
        held = sets[address // line % (cache_bytes // ways // line)]
        misses += held.pop(address // line, None) is None
        held[address // line] = True
        if len(held) > ways:
            held.popitem(last=False)
    return misses


@pytest.mark.parametrize(
    ("waits", "march", "options"),
    [
        ("cached", "rv32imac", []),
        ("bursts", "rv32imac", ["--precision", "q16"]),
        ("bursts", "rv32imac", ["--optimize", "ram"]),
        ("bursts", "rv32imafc", ["--weights", "f16"]),
        ("bursts", "rv32imafc", ["--harts", "2"]),
        ("bursts", "rv32imac", ["--precision", "int8"]),
        ("cached", "rv64imac", ["--precision", "int8"]),
        ("cached", "rv64gcv", []),
        ("uncached", "rv32imac", []),
        ("uncached", "rv32emc", ["--precision", "int8"]),
        ("bursts", "rv32imac", ["--precision", "int8", "--weights", "int4", "--max-error", "1"]),
    ],
    ids=str,
)
@pytest.mark.long
def test_held_weights_give_the_results_of_plain_ones(tmp_path, waits, march, options):
    model, feeds = wide_cnn()
    if "int8" in options:
        options = [*options, *calibration(tmp_path, feeds)]
    harts = {"base": "pico2", "format_version": 1, "name": "two", "march": march, "ram": {"size": "72K"}}
    board = own_board(tmp_path, march=march, flash={"waits": WAITS[waits]}, ram={"size": "48K"})
    if "--harts" in options:
        (board / "board.json").write_text(json.dumps(harts | {"flash": {"waits": WAITS[waits]}}))
    options = [*options, "--max-ram", "19K" if "int8" in options else "50K" if "--harts" in options else "40K"]
    product.report("compile", saved(model, tmp_path), "--board", board, "-o", tmp_path / "net.s", *options)
    assert "_in_blocks_of_" in (tmp_path / "net.s").read_text()

    held = product.run(model, feeds, "--board", board, *options).outputs[0]
    plain = product.run(model, feeds, "--march", march, *options[:-2]).outputs[0]
    assert product.error_over_peak(held, plain) <= (0 if "int8" in options else 1e-3)
    if "int4" not in options:
        assert product.error_over_peak(held, product.reference(model, feeds)[0]) <= (
            0.05 if "int8" in options else 2e-3
        )


@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_a_cached_flash_delivers_each_weight_about_once_as_estimated(tmp_path, optimize):
    model, feeds = wide_cnn(channels=70, side=5)
    options = ["--board", "esp32c3", "--optimize", optimize, "--precision", "int8", *calibration(tmp_path, feeds)]
    library = Library(model, tmp_path, *options)
    misses = misses_of(library.accesses(), 16 << 10, ways=8, line=32)
    assert 32 * misses < 1.5 * library.manifest["weight_bytes"]
    stalls = 315 * (misses + library.manifest["code_bytes"] / 32)
    assert library.manifest["estimated_stall_cycles"] == pytest.approx(stalls, rel=0.15)


def test_a_flash_without_a_cache_delivers_each_weight_about_once(tmp_path):
    model, feeds = wide_cnn()
    library = Library(model, tmp_path, "--board", "hifive1-revb", "--precision", "int8", *calibration(tmp_path, feeds))
    assert sum(size for _, size in library.accesses()) < 1.5 * library.manifest["weight_bytes"]


def test_a_linux_core_gets_blocks_where_the_weights_outgrow_its_cache(tmp_path):
    feeds = {"x": floats(40, 515)}
    for name in ("w", "given"):
        weights = {"w": floats(515, 333)} if name == "w" else {}
        inputs = "" if weights else ", float[515,333] w"
        model = model_of(f"(float[40,515] x{inputs}) => (y) {{ y = MatMul(x, w) }}", **weights)
        feeds |= {} if weights else {"w": floats(515, 333)}
        options = ["--board", "linux", "--march", "rv64gcv"]
        product.report("compile", saved(model, tmp_path), "-o", tmp_path / "net.s", *options)
        assert "_in_blocks_of_" in (tmp_path / "net.s").read_text()
        actual = product.run(model, feeds, *options).outputs[0]
        assert product.error_over_peak(actual, product.reference(model, feeds)[0]) < 1e-5


def test_a_transpose_that_would_thrash_a_linux_cache_takes_another_order():
    model = model_of("(float[32,32,256] x) => (y) { y = Transpose<perm=[2,0,1]>(x) }")
    x = floats(32, 32, 256)
    result = product.run(model, {"x": x}, "--board", "linux")
    np.testing.assert_array_equal(result.outputs[0], x.transpose(2, 0, 1))
    # In the plain order, every element would wait 120 cycles for a line of its own.
    assert product.compile_report(model, "--board", "linux")["estimated_stall_cycles"] < 40 * x.size


def test_a_library_keeps_weights_in_ram_only_within_max_ram(tmp_path):
    model, feeds = wide_cnn()
    options = ["--board", "esp32c3", "--precision", "int8", *calibration(tmp_path, feeds)]
    plain, some, whole = (
        Library(model, tmp_path, *options, *more) for more in ([], ["--max-ram=24K"], ["--max-ram=200K"])
    )
    assert "resident_bytes" not in plain.manifest
    assert some.manifest["arena_bytes"] + some.manifest["stack_bytes"] <= 24 << 10
    assert 0 < some.manifest["resident_bytes"] < some.manifest["weight_bytes"]
    assert whole.accesses() == []
    times = [each.manifest["estimated_milliseconds"] for each in (whole, some, plain)]
    assert times == sorted(set(times))


def test_a_firmware_spends_its_boards_ram_unless_told_to_save_it(tmp_path):
    def manifest(*options):
        return product.report(
            "compile", FASHION / "model.onnx", "--board", "pico2", "-o", tmp_path / "net.elf", *options
        )

    assert manifest()["resident_bytes"] > 0.9 * manifest()["weight_bytes"]
    assert manifest()["resident_code"]
    assert "resident_bytes" not in manifest("--optimize", "ram")
    assert product.report("verify", FASHION, "--board", "pico2")["passed"]


@pytest.mark.parametrize("board", ["qemu-virt", "pico2"])
def test_max_ram_is_a_limit(tmp_path, board):
    options = ["--board", board, "--emit", "lib", "-o", tmp_path]
    usual = product.report("compile", FASHION / "model.onnx", *options)["arena_bytes"]
    manifest = product.report("compile", FASHION / "model.onnx", *options, "--max-ram", usual - 1000)
    assert manifest["arena_bytes"] + manifest["stack_bytes"] <= usual - 1000


def test_too_little_max_ram_is_refused_with_the_least_that_would_do(tmp_path):
    model = saved(model_of("(int32[500] x) => (y) { y = Neg(x) }"), tmp_path)
    command = ["compile", model, "--emit", "lib", "-o", tmp_path, "--standalone", "--max-ram"]
    assert_refused(product.call(*command, "1K"), "1,024 available: too much", "--max-ram 2K")
    assert product.report(*command, "2K")["arena_bytes"] > 2000


@pytest.mark.parametrize("size", ["0", "-4K", "1.5M", "much", ""])
def test_max_ram_takes_a_size(tmp_path, size):
    result = product.call("compile", FASHION / "model.onnx", "-o", tmp_path / "net.s", "--max-ram", size)
    assert_refused(result, "--max-ram", "96K", status=2)


def with_psram(folder, fast, *slow):
    more = [
        {"name": f"PSRAM{index}", "origin": 0x80200000 + (index << 20), "size": size} for index, size in enumerate(slow)
    ]
    return own_board(folder, ram={"size": fast}, more_ram=more, qemu_machine="virt,firmware=none")


@pytest.mark.parametrize("slow", [["1M"], ["16K", "1M"]], ids=str)
def test_tensors_that_the_fast_ram_cannot_hold_lie_in_slower_ones(tmp_path, slow):
    model, feeds = wide_cnn(channels=20, side=13)
    board = with_psram(tmp_path, "12K", *slow)
    manifest = product.report("compile", saved(model, tmp_path), "--board", board, "-o", tmp_path / "net.elf")
    assert [region["name"] for region in manifest["regions"]] == [f"PSRAM{index}" for index in range(len(slow))]
    assert manifest["inputs"][0]["offset"] >= manifest["arena_bytes"]
    result = product.run(tmp_path / "net.elf", feeds)
    assert result.report["ran_on"] == "qemu"
    assert product.error_over_peak(result.outputs[0], product.reference(model, feeds)[0]) < 1e-4


def test_a_library_is_passed_its_second_ram_and_mostly_uses_the_first(tmp_path):
    model, _ = wide_cnn(channels=8, side=9)
    library = Library(model, tmp_path, "--board", with_psram(tmp_path, "6K", "1M"))
    size = library.manifest["regions"][0]["bytes"]
    assert f"#define NET_REGION_1_SIZE {size} " in library.header
    assert library.call("set_region", 2, SLOW_RAM) == 0xFFFFFFFF
    assert library.call("set_region", 1, SLOW_RAM) == 0
    addresses = np.array([address for address, _ in library.accesses(RAM, SLOW_RAM + (1 << 20))])
    slow = addresses[addresses >= SLOW_RAM]
    assert 0 < len(slow) < len(addresses) / 2
    assert slow.max() < SLOW_RAM + size


def test_a_model_that_fits_the_fast_ram_keeps_to_it(tmp_path):
    library = Library(wide_cnn()[0], tmp_path, "--board", with_psram(tmp_path, "512K", "1M"))
    assert "regions" not in library.manifest
    assert "region" not in library.header.lower()


def test_a_second_ram_can_be_too_small(tmp_path):
    model = saved(model_of("(int32[5000] x) => (y) { y = Neg(x) }"), tmp_path)
    board = with_psram(tmp_path, "8K", "4K")
    result = product.call("compile", model, "--board", board, "--emit", "lib", "--standalone", "-o", tmp_path)
    assert_refused(result, "PSRAM0", "4,096 available: too much")
