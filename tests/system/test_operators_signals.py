"""Fourier transforms, Einsum and Det, beyond what ONNX's suite covers."""

import numpy as np
import product
import pytest
from helpers import FORMATS, assert_matches_reference, assert_refused, floats, nodes_model, saved


def parts_of(values):
    return np.stack([values.real, values.imag], -1)


def frames_of(signals, length, step):
    return np.lib.stride_tricks.sliding_window_view(signals, length, axis=1)[:, ::step]


def assert_gives(expected, feeds, **constants):
    """NumPy is the reference for transforms: ONNX Runtime is less exact, and gets a complex STFT wrong."""
    model = nodes_model(expected, feeds, **constants)
    for march in ("rv64gc", "rv32imac"):
        outputs = product.run(model, feeds, "--march", march).outputs
        for actual, (node, wanted) in zip(outputs, expected.items(), strict=True):
            assert product.error_over_peak(actual, wanted) <= FORMATS[march], (node, march)


@pytest.mark.parametrize("length", [1, 2, 15, 34, 257, 512, 1001])
@pytest.mark.long
def test_dft(length):
    feeds = {"real": floats(2, 40, 3, 1), "complex": floats(2, 40, 3, 2)}
    real, both = feeds["real"][..., 0].astype(float), feeds["complex"].astype(float) @ [1, 1j]
    expected = {
        "DFT(real, length, axis)": parts_of(np.fft.fft(real, length, 1)),
        "DFT<onesided=1>(real, length, axis)": parts_of(np.fft.rfft(real, length, 1)),
        "DFT<inverse=1>(real, length, axis)": parts_of(np.fft.ifft(real, length, 1)),
        "DFT(complex, length)": parts_of(np.fft.fft(both, length, 2)),
        "DFT<inverse=1>(complex, length, axis)": parts_of(np.fft.ifft(both, length, 1)),
        "DFT<inverse=1, onesided=1>(complex, length, axis)": np.fft.irfft(both, length, 1)[..., None],
    }
    assert_gives(expected, feeds, length=np.int64(length), axis=np.int64(1))


def test_stft():
    feeds = {"audio": floats(2, 2000, 1), "complex": floats(1, 300, 2), "window": np.hanning(400).astype("f")}
    audio, both = feeds["audio"][..., 0].astype(float), feeds["complex"].astype(float) @ [1, 1j]
    expected = {
        "STFT(audio, step, window)": parts_of(np.fft.rfft(frames_of(audio, 400, 160) * feeds["window"])),
        "STFT<onesided=0>(complex, step, , length)": parts_of(np.fft.fft(frames_of(both, 64, 160))),
    }
    assert_gives(expected, feeds, step=np.int64(160), length=np.int64(64))


def test_windows_and_mel_weights():
    feeds = {"low": np.array(20, "f"), "high": np.array(7600, "f")}
    nodes = [f"{name}Window<periodic=0>(bands)" for name in ("Hann", "Hamming", "Blackman")]
    nodes += ["MelWeightMatrix(bands, length, rate, low, high)", "MelWeightMatrix(bands, length, rate, zero, top)"]
    constants = {"bands": 80, "length": 512, "rate": 16000, "zero": np.float32(0), "top": np.float32(8000)}
    assert_matches_reference(nodes_model(nodes, feeds, **constants), feeds)


def test_einsum():
    feeds = {
        "a": floats(2, 3, 4, 5),
        "b": floats(2, 3, 6, 5),
        "m": floats(5, 5),
        "v": floats(5),
        "wide": floats(1, 3, 5, 2),
        "counts": np.arange(12, dtype=np.int32).reshape(3, 4),
    }
    equations = {
        "bhqd,bhkd->bhqk": "a, b",
        "bhqd,bhkd->kb": "a, b",
        "...ij,...jk": "a, wide",
        "...d,de,e->...": "a, m, v",
        "ii": "m",
        "ii,i->i": "m, v",
        "i,j": "v, v",
        "bhqd,bhqd->hb": "a, a",
        "d c b a": "a",
        "ij,kj->ik": "counts, counts",
    }
    nodes = [f'Einsum<equation="{equation}">({inputs})' for equation, inputs in equations.items()]
    assert_matches_reference(nodes_model(nodes, feeds), feeds)


def test_det_pivots():
    singular_and_swapped = [[[0, 1, 2], [0, 3, 4], [0, 5, 6]], [[0, 0, 2], [0, 3, 0], [4, 0, 0]]]
    feeds = {"large": floats(3, 2, 9, 9), "one": floats(1, 1), "hard": np.array(singular_and_swapped, "f")}
    assert_matches_reference(nodes_model([f"Det({name})" for name in feeds], feeds), feeds)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("DFT(x)", "ends in 1 or 2"),
        ("Det(x)", "square"),
        ('Einsum<equation="ij,ij">(x)', "a term for each"),
        ('Einsum<equation="ij->k">(x)', "must name axes"),
        ('Einsum<equation="ii">(x)', "lengths 2 and 3"),
        ('Einsum<equation="i..j">(x)', "must be letters"),
    ],
)
def test_refusals(node, words, tmp_path):
    model = saved(nodes_model([node], {"x": floats(2, 3)}), tmp_path)
    assert_refused(product.call("compile", model, "-o", tmp_path / "model.ir"), words)
