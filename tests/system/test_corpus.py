"""Real, trained models from outside the project."""

import benchmark
import numpy as np
import onnx
import product
import pytest
from helpers import FORMATS, floats, needs_corpus
from onnx import numpy_helper
from product import CORPUS

pytestmark = needs_corpus


@pytest.mark.parametrize("march", FORMATS)
@pytest.mark.parametrize("name", benchmark.TIMED_MODELS)
def test_gives_the_expected_outputs(name, march):
    (checked,) = product.report("verify", CORPUS / name, "--march", march)["data_sets"]
    assert checked["status"] == 0
    for output in checked["outputs"]:
        assert output["max_error"] <= FORMATS[march] * output["peak"]


@pytest.mark.parametrize("data", ["kws", "ic", "mnist"])
@pytest.mark.long
def test_q16_gives_the_reference_top_1(data):
    model = CORPUS / f"{data}_f32/model.onnx"
    samples = np.load(CORPUS / "data" / data / "inputs.npy")
    session = product.reference_session(model)
    name = session.get_inputs()[0].name
    expected = [session.run(None, {name: sample[None]})[0].argmax() for sample in samples]
    result = product.run(model, {name: samples}, "--march", "rv32imac")
    assert result.report["status"] == 0
    assert np.mean(result.outputs[0].argmax(1) == expected) >= 0.995


def test_the_targets_hold():
    rows = list(benchmark.targets())[1:]
    assert rows
    assert [cells for cells, holds in rows if not holds] == []


@pytest.mark.parametrize("name", benchmark.TIMED_MODELS)
def test_compiles_to_the_same_bytes(name, tmp_path):
    for copy in ("a.elf", "b.elf"):
        product.report("compile", CORPUS / name / "model.onnx", "-o", tmp_path / copy)
    assert (tmp_path / "a.elf").read_bytes() == (tmp_path / "b.elf").read_bytes()


@pytest.mark.parametrize(("march", "tolerance"), [("rv64gc", 1e-4), ("rv32imac", 2e-3)])
@pytest.mark.parametrize(
    "name", ["silero_vad", "dtln_lstm", "ultraface", "ppocr_cls", "super_resolution", "sklearn_linear", "sklearn_trees"]
)
@pytest.mark.long
def test_raw_exports(name, march, tolerance):
    (checked,) = product.report("verify", CORPUS / name, "--march", march)["data_sets"]
    assert checked["status"] == 0
    for output in checked["outputs"]:
        assert output["max_error"] <= tolerance * output["peak"]


@pytest.mark.parametrize(("march", "tolerance"), [("rv32imafc", 1e-4), ("rv32imac", 2e-3)])
def test_voice_detection_streams(march, tolerance):
    folder = CORPUS / "silero_vad"
    speech = numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0/input_0.pb"))
    swell = np.abs(np.sin(np.arange(100) / 9))[:, None]
    frames = np.stack([np.roll(speech[0], 37 * frame) for frame in range(100)]) * swell
    frames = (frames + floats(*frames.shape, scale=0.003)).astype(np.float32)
    session, state, expected = product.reference_session(folder / "model.onnx"), np.zeros((2, 1, 128), np.float32), []
    for frame in frames:
        probability, state = session.run(None, {"input": frame[None], "state": state, "sr": np.array(16000)})
        expected.append(probability[0])
    options = ["--march", march, "--state", "stateN=state"]
    result = product.run(folder / "model.onnx", {"input": frames, "sr": np.array(16000)}, *options)
    assert np.ptp(expected) > 0.1  # the state has something to track
    assert np.abs(result.outputs[0] - expected).max() <= tolerance
