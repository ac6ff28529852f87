"""The second tutorial, from training to the C main loop."""

import os
import subprocess
import sys

import numpy as np
import product
import pytest

EXAMPLE = product.ROOT / "examples/keyword_spotter"
STREAM = ["--stream", "pcm:1=640", "--sample-rate", 16000]


@pytest.mark.long
def test_the_example_fits_keeps_up_and_hears_its_words(tmp_path):
    # The other tests keep the cores busy, and threads that wait for each other would only spin.
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, EXAMPLE / "train_spotter.py"], cwd=tmp_path, env=one_thread, check=True)
    model = tmp_path / "spotter.onnx"
    for level in (-10, -45):
        scores = product.run(model, {"pcm": np.load(tmp_path / f"test{level}dB.npy")}).outputs[0]
        assert (scores.argmax(axis=1) == np.load(tmp_path / "labels.npy")).mean() >= 0.95

    product.report("compile", model, *STREAM, "--board", "longan-nano", "-o", tmp_path / "longan.elf")
    assert product.compile_report(model, *STREAM, "--board", "esp32c3")["stream"]["share_of_time"] < 1 / 3

    product.report("compile", model, *STREAM, "--board", "linux", "--emit", "lib", "-o", tmp_path / "lib")
    build = ["riscv64-linux-gnu-gcc", "-static", "-Wall", "-Werror", "-Ilib", EXAMPLE / "main.c", "lib/libnet.a"]
    subprocess.run([*build, "-o", "spotter"], cwd=tmp_path, check=True)
    sound = (tmp_path / "recording.raw").read_bytes()
    heard = subprocess.run(["qemu-riscv64", tmp_path / "spotter"], input=sound, capture_output=True, check=True).stdout
    assert [line.split()[0] for line in heard.decode().splitlines()] == ["yes", "no", "stop", "left"]
