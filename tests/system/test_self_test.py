"""--self-test: a board's image in QEMU, with nothing but a terminal on its UART."""

import re
import shutil

import numpy as np
import product
import pytest
from helpers import MODELS, assert_refused, floats, model_of, saved
from serial_rig import BOARD, Machine, break_model

TWO_LAYER = MODELS / "two_layer"


def build(model, data, folder, *options):
    return product.call("compile", model, "-o", folder / "test.elf", "--self-test", data, *options)


def listen(elf, rounds=1):
    text = ""
    with Machine(elf) as machine:
        while len(re.findall(r"(PASS|FAIL): .*\n", text)) < rounds:
            text += machine.receive().decode()
    return text


def printed(model, data, folder, *options, rounds=1):
    result = build(model, data, folder, *BOARD, *options)
    assert result.returncode == 0, result.stderr
    return listen(folder / "test.elf", rounds), result.stderr


def data_set(folder, inputs, outputs):
    for stem, tensors in (("input", inputs), ("output", outputs)):
        for index, values in enumerate(tensors):
            np.save(folder / f"{stem}_{index}.npy", values)
    return folder


@pytest.mark.parametrize("precision", ["fixed", "q16"])
def test_passes_with_the_error_and_the_time_of_verify_and_repeats(tmp_path, precision):
    sample = floats(1, 16)
    (tmp_path / "test_data_set_0").mkdir()
    model = shutil.copy(TWO_LAYER / "model.onnx", tmp_path)
    expected = product.reference(TWO_LAYER / "model.onnx", {"input": sample})[0]
    data_set(tmp_path / "test_data_set_0", [sample], [expected + np.float32(1e-4)])
    text, notes = printed(model, tmp_path, tmp_path, "--precision", precision, rounds=2)
    verdicts = re.findall(r"PASS: (\d+) cycles, ([\d.]+) ms", text)
    assert len(verdicts) >= 2 and "FAIL" not in text and "interpreter" not in notes
    verified = product.report("verify", tmp_path, *BOARD, "--precision", precision)["data_sets"][0]
    assert abs(int(verdicts[0][0]) - verified["instructions"]) < 40
    assert float(verdicts[0][1]) == pytest.approx(int(verdicts[0][0]) / 320e3, abs=1e-3)
    error, allowed = map(float, re.search(r"largest error (\S+) \(allowed (\S+)\)", text).groups())
    assert error > 0 and error == pytest.approx(verified["outputs"][0]["max_error"], abs=2**-16)
    assert allowed == pytest.approx(verified["outputs"][0]["atol"], abs=2**-15)
    assert precision != "q16" or not re.search(rb"__(add|sub|mul|div)[sd]f3", (tmp_path / "test.elf").read_bytes())


@pytest.mark.parametrize("precision", ["q16", "f32"])
def test_fails_on_one_wrong_element(tmp_path, precision):
    sample = floats(1, 16)
    expected = product.reference(TWO_LAYER / "model.onnx", {"input": sample})[0]
    expected[0, -1] += 0.25
    text, _ = printed(
        TWO_LAYER / "model.onnx", data_set(tmp_path, [sample], [expected]), tmp_path, "--precision", precision
    )
    assert "FAIL: " in text and "PASS" not in text
    assert float(re.search(r"largest error (\S+)", text)[1]) == pytest.approx(0.25, abs=2e-3)


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_an_input_file_is_judged_by_the_interpreter(tmp_path, precision):
    np.save(tmp_path / "x.npy", floats(20, 16))
    options = ["--precision", precision] + (["--calibrate", tmp_path / "x.npy"] if precision == "int8" else [])
    text, notes = printed(TWO_LAYER / "model.onnx", tmp_path / "x.npy", tmp_path, *options)
    assert "PASS: " in text
    assert "interpreter" in notes and "first of the 20 samples" in notes


def test_compares_integers_and_lengths_that_the_run_decides(tmp_path):
    graph = "(int64[2,3] x) => (int64[2,?] where, int64[2,3] minus) { where = NonZero(x) minus = Neg(x) }"
    model = saved(model_of(graph), tmp_path)
    sample = np.int64([[0, 2**40, 0], [-7, 0, 1]])
    where = np.array(np.nonzero(sample))
    assert "PASS: " in printed(model, data_set(tmp_path, [sample], [where, -sample]), tmp_path)[0]
    assert "PASS: " in printed(model, tmp_path / "input_0.npy", tmp_path)[0]
    text, _ = printed(model, data_set(tmp_path, [sample], [where[:, :2], sample]), tmp_path)
    assert '"where": not the expected shape' in text and f"largest error {2**41} " in text and "FAIL: " in text


def test_takes_the_first_sample_of_a_batch(tmp_path):
    text, notes = printed(TWO_LAYER / "model.onnx", TWO_LAYER, tmp_path)
    assert "PASS: " in text and "first of the 3 samples" in notes


def test_prints_a_trap(tmp_path):
    assert build(TWO_LAYER / "model.onnx", TWO_LAYER, tmp_path, *BOARD).returncode == 0
    address = break_model(tmp_path / "test.elf")
    assert f"FAIL: the self-test trapped with mcause 2 at pc {address}" in listen(tmp_path / "test.elf")


def test_fits_the_smallest_board_and_runs_as_its_twin(tmp_path):
    assert (
        build(TWO_LAYER / "model.onnx", TWO_LAYER / "test_data_set_0", tmp_path, "--board", "ch32v003").returncode == 0
    )
    feeds = {"input": floats(1, 16)}
    result = product.run(tmp_path / "test.elf", feeds)
    assert result.report["ran_on"] == "qemu-twin"
    assert product.error_over_peak(result.outputs[0], product.reference(TWO_LAYER / "model.onnx", feeds)[0]) <= 1e-3
    data = TWO_LAYER / "test_data_set_0/input_0.pb"
    assert_refused(product.call("run", tmp_path / "test.elf", "--input", data, "--port", tmp_path / "tty"), "terminal")


def test_refuses_data_that_does_not_suit(tmp_path):
    model = TWO_LAYER / "model.onnx"
    assert_refused(build(model, tmp_path, tmp_path, *BOARD), 'no data for input "input"')
    assert_refused(build(model, tmp_path / "absent.npy", tmp_path, *BOARD), "absent.npy")
    assert_refused(build(model, data_set(tmp_path, [floats(1, 16)], []), tmp_path, *BOARD), "no expected values")
    assert_refused(build(model, data_set(tmp_path, [], [floats(1, 99)]), tmp_path, *BOARD), "[1, 99]")
    np.save(tmp_path / "large.npy", floats(1, 16, scale=1e6))
    assert_refused(build(model, tmp_path / "large.npy", tmp_path, *BOARD, "--precision", "q16"), "Q16.16 cannot hold")
    assert not (tmp_path / "test.elf").exists()
