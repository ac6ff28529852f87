"""Trains a keyword spotter on synthetic speech, and writes it with its log-mel front end as one ONNX model.

The network is two convolutions along time, the largest of each channel, and a linear layer. NumPy can train it.
"""

import wave
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from speech import CLASSES, RATE, TEST_VOICES, TRAINING_VOICES, Floats, Pcm, recorded, utterances

FRAME, STEP, BANDS, TAPS, CHANNELS = 512, 320, 32, 5, 32
FLOOR, MIDDLE, SPREAD = 1e-8, -8.0, 5.0
EPOCHS, BATCH = 12, 32
TEST_LEVELS = [-10, -20, -30, -45]
# The window also takes 16-bit samples to the range from -1 to 1.
WINDOW = np.hanning(FRAME + 1)[:-1] / 32768

GRAPH = f"""<ir_version: 9, opset_import: ["" : 20]>
spotter (int16[1, {RATE}, 1] pcm) => (float[1, {len(CLASSES)}] scores) {{
    [samples] samples = Cast <to = 1> (pcm)
    [stft] spectra = STFT(samples, step, window)
    [power] power = ReduceSumSquare <keepdims = 0> (spectra, last)
    [mel] mel = MatMul(power, bank)
    [floor] floored = Add(mel, floor)
    [log] levels = Log(floored)
    [centre] centred = Sub(levels, middle)
    [scale] features = Div(centred, spread)
    [turn] turned = Transpose <perm = [0, 2, 1]> (features)
    [conv1] sums1 = Conv <strides = [2]> (turned, w1, b1)
    [relu1] hidden1 = Relu(sums1)
    [conv2] sums2 = Conv(hidden1, w2, b2)
    [relu2] hidden2 = Relu(sums2)
    [pool] peaks = ReduceMax <keepdims = 0> (hidden2, last)
    [linear] logits = Gemm(peaks, w3, b3)
    [softmax] scores = Softmax(logits)
}}"""

Weights = dict[str, Floats]


def mel_bank() -> Floats:
    corners = 700 * (np.geomspace(1 + 100 / 700, 1 + 7600 / 700, BANDS + 2) - 1)
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    return np.stack([np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)


def features_of(clips: Pcm) -> Floats:
    """Does what the graph does up to `features`."""
    spectra = np.fft.rfft(sliding_window_view(clips, FRAME, axis=1)[:, ::STEP] * WINDOW)
    return np.asarray((np.log(np.abs(spectra) ** 2 @ mel_bank() + FLOOR) - MIDDLE) / SPREAD)


def patches_of(frames: Floats, stride: int) -> Floats:
    """Lays out [clips, time, channels] so that a convolution is a matrix product."""
    patches = sliding_window_view(frames, TAPS, axis=1)[:, ::stride]
    return patches.reshape(*patches.shape[:2], -1)


def gradients_of(weights: Weights, features: Floats, labels: NDArray[np.int64]) -> Weights:
    """Returns those of the mean cross-entropy."""
    patches1 = patches_of(features, 2)
    hidden1 = np.maximum(patches1 @ weights["w1"] + weights["b1"], 0)
    patches2 = patches_of(hidden1, 1)
    hidden2 = np.maximum(patches2 @ weights["w2"] + weights["b2"], 0)
    peaks = hidden2.max(axis=1)
    logits = peaks @ weights["w3"] + weights["b3"]
    scores = np.exp(logits - logits.max(axis=1, keepdims=True))

    error3 = (scores / scores.sum(axis=1, keepdims=True) - np.eye(len(CLASSES))[labels]) / len(labels)
    error2 = (error3 @ weights["w3"].T)[:, None] * ((hidden2 == peaks[:, None]) & (hidden2 > 0))
    error1 = np.zeros_like(hidden1)
    for tap in range(TAPS):
        error1[:, tap : tap + error2.shape[1]] += error2 @ weights["w2"][tap::TAPS].T
    error1 *= hidden1 > 0

    gradients = {}
    for layer, (inputs, error) in enumerate([(patches1, error1), (patches2, error2), (peaks, error3)], 1):
        rows = error.reshape(-1, error.shape[-1])
        gradients[f"w{layer}"] = inputs.reshape(len(rows), -1).T @ rows
        gradients[f"b{layer}"] = rows.sum(axis=0)
    return gradients


def train(random: np.random.Generator) -> Weights:
    """Uses Adam. Each epoch hears every word anew, at another level and in other noise."""
    spoken = utterances(TRAINING_VOICES, 160, random)
    weights: Weights = {}
    sizes = [(BANDS * TAPS, CHANNELS), (CHANNELS * TAPS, CHANNELS), (CHANNELS, len(CLASSES))]
    for layer, (terms, outputs) in enumerate(sizes, 1):
        weights[f"w{layer}"] = random.normal(0, (2 / terms) ** 0.5, (terms, outputs))
        weights[f"b{layer}"] = np.zeros(outputs)
    means = {name: np.zeros_like(value) for name, value in weights.items()}
    squares = {name: np.zeros_like(value) for name, value in weights.items()}
    for epoch in range(EPOCHS):
        for batch in random.permutation(len(spoken)).reshape(-1, BATCH):
            clips = np.stack([recorded(spoken[index][0], random.uniform(-55, -5), random) for index in batch])
            labels = np.array([spoken[index][1] for index in batch])
            for name, gradient in gradients_of(weights, features_of(clips), labels).items():
                means[name] += 0.1 * (gradient - means[name])
                squares[name] += 0.01 * (gradient**2 - squares[name])
                weights[name] -= 5e-3 * (1 - epoch / EPOCHS) * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return weights


def model_of(weights: Weights) -> onnx.ModelProto:
    filters = {name: weights[name].T.reshape(CHANNELS, -1, TAPS) for name in ("w1", "w2")}
    front_end = {"window": WINDOW, "bank": mel_bank(), "floor": FLOOR, "middle": MIDDLE, "spread": SPREAD}
    model = onnx.parser.parse_model(GRAPH)
    for name, value in {**weights, **filters, **front_end}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value, np.float32), name))
    for name, setting in (("step", np.array(STEP)), ("last", np.array([-1]))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(setting, name))
    return model


def save_test_data(random: np.random.Generator) -> None:
    """These are voices that training has not heard."""
    spoken = utterances(TEST_VOICES, 20, random)
    np.save("labels.npy", [label for _, label in spoken])
    for level in TEST_LEVELS:
        np.save(f"test{level}dB.npy", np.stack([recorded(sound, level, random) for sound, _ in spoken])[..., None])
    # The recording says each keyword once, with a second of noise after it.
    parts = [part for sound, _ in spoken[::20] for part in (sound, np.zeros(1))]
    recording = np.concatenate([recorded(part, -30, random) for part in parts])
    recording.astype("<i2").tofile("recording.raw")
    with wave.open("recording.wav", "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(recording.tobytes())


def main() -> None:
    random = np.random.default_rng(0)
    onnx.save(model_of(train(random)), "spotter.onnx")
    save_test_data(random)
    Path("classes.txt").write_text("\n".join(CLASSES) + "\n")


if __name__ == "__main__":
    main()
