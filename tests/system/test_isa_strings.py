"""`--march` as SDKs and kernels write it. tests/backend/isa_test.cpp holds the many spellings."""

import json
import re
import subprocess

import numpy as np
import product
import pytest
from helpers import FASHION, MODELS, assert_refused, floats, model_of, saved

CNN = FASHION / "model.onnx"
DENSE = MODELS / "two_layer/model.onnx"


def assembly(folder, march, *options):
    result = product.call("compile", CNN, "--march", march, "-o", folder / "m.s", *options)
    assert result.returncode == 0, result.stderr
    return (folder / "m.s").read_text(), result.stderr


def with_manifest(elf, old, new):
    assert len(old) == len(new) and old in elf.read_bytes()
    elf.write_bytes(elf.read_bytes().replace(old, new))


def assert_runs(model, *options):
    feeds = {"input": floats(1, 16)}
    expected = product.reference(DENSE, feeds)[0]
    assert product.error_over_peak(product.run(model, feeds, *options).outputs[0], expected) <= 1e-3


@pytest.mark.parametrize("march", ["rv64imafdcv0p7_zfh_xtheadc", "rv64imafdcvsu", "rv64gc_xtheadvector"])
def test_a_draft_of_vectors_gets_scalar_code_and_a_note(tmp_path, march):
    text, notes = assembly(tmp_path, march)
    assert (text, "") == assembly(tmp_path, "rv64gc_zfh" if "zfh" in march else "rv64gc")
    assert notes.count("note:") == 1 and "draft" in notes and "scalar" in notes
    assert "draft" in product.call("inspect", DENSE, "--march", march, "--no-boards").stderr
    assert_runs(DENSE, "--march", march, "--board", "linux")


@pytest.mark.parametrize(
    ("march", "same"),
    [
        ("rva22u64", "rv64gc_zfhmin_zba_zbb"),
        ("rva23u64_zvl256b", "rv64gcv_zfhmin_zba_zbb_zvl256b"),
        ("rv32ima_zicsr_zifencei_zba_zbb_zbs_zbkb_zca_zcb_zcmp", "rv32imac_zba_zbb"),
    ],
)
def test_profiles_and_implied_extensions_are_used(tmp_path, march, same):
    assert assembly(tmp_path, march) == assembly(tmp_path, same)
    assert_runs(DENSE, "--march", march)


@pytest.mark.parametrize(
    ("march", "widths"),
    [("rv32imf_zca", set()), ("rv32imfd_zce", {"w"}), ("rv64g_zca", set()), ("rv32g_zcd", {"d"})],
)
def test_zca_compresses_floats_only_with_zcf_or_zcd(tmp_path, march, widths):
    """The whole firmware is held to it, with its runtime and its routines from libm."""
    model = model_of(
        """(float[4, 8] x, double[4, 8] d) => (float[4, 8] y, double[4, 8] e) {
        a = MatMul(x, w) y = Sin(a) b = MatMul(d, v) e = Sin(b) }""",
        w=floats(8, 8),
        v=floats(8, 8).astype(np.float64),
    )
    feeds = {"x": floats(4, 8), "d": floats(4, 8).astype(np.float64)}
    product.report("compile", saved(model, tmp_path), "--march", march, "-o", tmp_path / "m.elf")
    command = ["riscv64-unknown-elf-objdump", "-d", "-Mno-aliases", tmp_path / "m.elf"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "c.addi" in listing
    assert set(re.findall(r"\tc\.f[ls]([wd])", listing)) == widths
    results = product.run(tmp_path / "m.elf", feeds).outputs
    for actual, expected in zip(results, product.reference(model, feeds), strict=True):
        assert product.error_over_peak(actual, expected) <= 1e-4


@pytest.mark.parametrize(
    ("board", "march"),
    [
        ("ch32v003", "rv32ecxw"),
        ("ch32v307", "rv32imafc_xw"),
        ("esp32c3", "rv32imc_zicsr_zifencei_xesppie"),
        ("pico2", "rv32ima_zicsr_zifencei_zba_zbb_zbs_zbkb_zca_zcb_zcmp"),
    ],
)
def test_a_board_takes_its_own_sdks_string(board, march):
    assert_runs(DENSE, "--board", board, "--march", march)


@pytest.mark.parametrize("command", ["compile", "inspect", "verify"])
def test_a_mistyped_extension_is_refused(tmp_path, command):
    arguments = [DENSE, "-o", tmp_path / "m.s"] if command == "compile" else [DENSE.parent]
    assert_refused(product.call(command, *arguments, "--march", "rv32imc_zbbb"), "zbbb", 'did you mean "zbb"')


def test_a_board_file_with_a_mistyped_extension_still_opens(tmp_path):
    board = tmp_path / "board.json"
    board.write_text(json.dumps({"format_version": 1, "base": "pico2", "name": "mine", "march": "rv32imac_zbbb"}))
    result = product.call("verify", DENSE.parent, "--board", board, "--layers")
    assert result.returncode == 0, result.stderr
    assert 'did you mean "zbb"' in result.stderr


@pytest.mark.parametrize("stored", [b"rv64gcv1p0_zbbb", b"rv64gcv0p7_zbbb"])
def test_an_early_elf_runs_whatever_its_string(tmp_path, stored):
    """Its manifest has no `vlen`, and its code has vectors even where the string names a draft."""
    elf = tmp_path / "m.elf"
    product.report("compile", DENSE, "--march", "rv64gcv1p0_zbkb", "-o", elf)
    with_manifest(elf, b"rv64gcv1p0_zbkb", stored)
    with_manifest(elf, b'"vlen"', b'"none"')
    assert_runs(elf)
