"""Every command on a QEMU that loads no plugin, and what `doctor` finds out about QEMU."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import product
import pytest
from helpers import MODELS, assert_refused, floats, model_of, saved
from qemu_plugins import has_plugins, needs_system_plugins

import onnx2rv

TWO_LAYER = MODELS / "two_layer/model.onnx"
FEEDS = {"input": floats(2, 16)}
PROGRAMS = ["qemu-riscv32", "qemu-riscv64", "qemu-system-riscv32", "qemu-system-riscv64"]
NOTE = "cannot load the plugin"
NO_OPTION = """case " $* " in *" -plugin "*) echo "qemu: unknown option 'plugin'" >&2; exit 1;; esac"""
CRASH = """case " $* " in *" -plugin "*) kill -SEGV $$;; esac"""


@pytest.fixture
def wrap_qemu(tmp_path, monkeypatch):
    """Has each QEMU on the PATH run a line of shell first."""

    def wrap(line):
        folder = tmp_path / "wrappers"
        folder.mkdir()
        for program in PROGRAMS:
            (folder / program).write_text(f'#!/bin/sh\n{line}\nexec {shutil.which(program)} "$@"\n')
            (folder / program).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    return wrap


def counts_of(report):
    return report["instructions"], report["hart_instructions"], report["estimated_cycles"]


def qemu_jobs():
    return {job["job"]: job for job in product.report("doctor")["jobs"] if job["job"].startswith("run")}


@pytest.mark.parametrize(
    ("options", "is_counted"),
    [
        (["--march=rv32ec"], True),
        (["--march=rv32imafc_zve32f"], True),
        (["--board=hifive1-revb"], True),
        (["--board=pico2"], True),
        (["--march=rv64gc", "--harts=2"], False),
        (["--board=linux", "--march=rv32imc"], False),
        (["--board=linux", "--harts=2"], False),
    ],
)
def test_the_outputs_stay_and_a_count_is_right_or_null(wrap_qemu, options, is_counted):
    usual = product.run(TWO_LAYER, FEEDS, *options)
    wrap_qemu(NO_OPTION)
    bare = product.run(TWO_LAYER, FEEDS, *options)
    np.testing.assert_array_equal(bare.outputs[0], usual.outputs[0])
    assert counts_of(bare.report) == (usual.report["instructions"] if is_counted else None, None, None)
    assert (bare.report["instructions"] is not None) == is_counted


@needs_system_plugins
def test_a_qemu_that_wants_another_plugin_api_still_runs(wrap_qemu, tmp_path):
    (tmp_path / "other.c").write_text("int qemu_plugin_version = 999;\nint qemu_plugin_install(void) { return 0; }\n")
    subprocess.run(["gcc", "-shared", "-fPIC", "other.c", "-o", "other.so"], cwd=tmp_path, check=True)
    wrap_qemu(f"cp {tmp_path}/other.so count.so")
    result = product.call("verify", TWO_LAYER.parent)
    assert result.returncode == 0, result.stderr
    assert re.search(f"{NOTE}.*API version 999.*cycles are not estimated", result.stderr)
    assert re.search(r"\d instructions", result.stdout)


def test_a_qemu_that_crashes_on_the_plugin_still_runs(wrap_qemu):
    wrap_qemu(CRASH)
    result = product.call("verify", TWO_LAYER.parent)
    assert result.returncode == 0, result.stderr
    assert "Segmentation fault" in result.stderr


@pytest.mark.parametrize("board", ["qemu-virt", "linux", "hifive1-revb"])
def test_another_failure_is_not_blamed_on_the_plugin(wrap_qemu, board):
    wrap_qemu(f"{NO_OPTION}\necho 'out of memory' >&2; exit 1")
    result = product.call("verify", TWO_LAYER.parent, "--board", board)
    assert_refused(result, "QEMU stopped", "out of memory")
    assert "plugin" not in result.stderr


def test_the_text_says_once_why_the_count_is_unknown(wrap_qemu):
    wrap_qemu(NO_OPTION)
    result = product.call("verify", TWO_LAYER.parent, "--board=linux", "--layers")
    assert result.returncode == 0, result.stderr
    assert "an unknown number of instructions" in result.stdout
    assert result.stderr.count(NOTE) == 1
    assert "unknown option 'plugin'" in result.stderr


@pytest.mark.parametrize("board", ["qemu-virt", "hifive1-revb"])
def test_a_profile_falls_back_on_the_firmwares_counter(wrap_qemu, board):
    wrap_qemu(NO_OPTION)
    report = product.report("profile", TWO_LAYER, "--board", board)
    layers = report["layers"]
    assert sum(layer["instructions"] for layer in layers) == pytest.approx(report["instructions"], abs=len(layers))
    assert sum(layer["share"] for layer in layers) == pytest.approx(1)
    assert layers[report["slowest"]]["macs"] > 0
    assert {layer[field] for layer in layers for field in ("estimated_cycles", "cycles", "milliseconds")} == {None}


@pytest.mark.parametrize("option", ["--board=linux", "--harts=2"])
def test_a_profile_without_counts_names_no_slowest_layer(wrap_qemu, tmp_path, option):
    wrap_qemu(NO_OPTION)
    report = product.report("profile", TWO_LAYER, option)
    assert (report["instructions"], report["slowest"]) == (None, None)
    assert {layer[field] for layer in report["layers"] for field in ("instructions", "share")} == {None}
    assert sum(layer["macs"] for layer in report["layers"]) == report["macs"] > 0
    text = product.call("profile", TWO_LAYER, option, "--html", tmp_path / "page.html").stdout
    for shown in (text, (tmp_path / "page.html").read_text()):
        assert "unknown" in shown
        assert not re.search(r"(>| )0\.0%|instr\./MAC|slowest(:| is)", shown)


def test_python_gets_none(wrap_qemu):
    wrap_qemu(NO_OPTION)
    model = model_of("(float[4] x) => (y) { y = Neg(x) }")
    with onnx2rv.Runner(model, board="linux") as runner:
        np.testing.assert_array_equal(runner.run(None, {"x": floats(4)})[0], -floats(4))
        assert runner.instructions is None


def test_several_harts_are_not_counted_by_the_hosts_clock(tmp_path):
    elf = tmp_path / "model.elf"
    product.report("compile", saved(model_of("(float[4] x) => (y) { y = Neg(x) }"), tmp_path), "--harts=2", "-o", elf)
    subprocess.run(["riscv64-unknown-elf-objcopy", "--strip-all", elf], check=True)
    assert counts_of(product.run(elf, {"x": floats(4)}).report) == (None, None, None)


def test_doctor_reports_what_each_qemu_can_do():
    jobs = qemu_jobs()
    assert sorted(os.path.basename(job["uses"]) for job in jobs.values()) == PROGRAMS
    for job in jobs.values():
        program = os.path.basename(job["uses"])
        assert f"version {job['qemu']['version']}" in subprocess.check_output([program, "--version"], text=True)
        assert job["qemu"]["plugin"] == has_plugins(program)
        assert job["qemu"]["counts_instructions"] == (has_plugins(program) or "system" in program)


def test_doctor_says_what_is_lost_without_plugins(wrap_qemu):
    wrap_qemu(NO_OPTION)
    result = product.call("doctor")
    assert re.search(r"ready .*RV64 on linux .*no plugin, so instructions and cycles are unknown", result.stdout)
    assert re.search(r"ready .*RV32 on qemu-virt .*no plugin, so cycles and the counts of several", result.stdout)
    assert result.stderr == ""


def test_doctor_notices_a_qemu_that_does_not_start(wrap_qemu):
    wrap_qemu("echo 'libglib-2.0.so.0: cannot open shared object file' >&2; exit 127")
    jobs = qemu_jobs()
    assert len(jobs) == len(PROGRAMS)
    assert all(not job["ready"] and "libglib" in job["missing"] for job in jobs.values()), json.dumps(jobs)
