"""Synthetic speech from espeak-ng, as seconds of 16-bit sound with a word somewhere in each."""

import io
import subprocess
import wave

import numpy as np
from numpy.typing import NDArray

RATE = 16000
KEYWORDS = ["yes", "no", "stop", "left"]
OTHER_WORDS = ["bird", "cat", "down", "five", "happy", "house", "light", "nine", "one", "six", "up", "zero"]
CLASSES = [*KEYWORDS, "other"]
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-029"]
TRAINING_VOICES = ["m1", "m2", "m3", "m5", "m6", "m7", "f1", "f2", "f3", "f5"]
TEST_VOICES = ["m4", "f4"]

Floats = NDArray[np.float64]
Pcm = NDArray[np.int16]


def say(word: str, voice: str, random: np.random.Generator) -> Floats:
    """Returns the word alone, with a peak of 1."""
    command = ["espeak-ng", "--stdout", "-v", f"{random.choice(ACCENTS)}+{voice}"]
    command += ["-s", str(random.integers(130, 200)), "-p", str(random.integers(30, 70)), word]
    with wave.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)) as file:
        pcm = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        sound = np.fft.irfft(np.fft.rfft(pcm), len(pcm) * RATE // file.getframerate())
    sound /= np.abs(sound).max()
    audible = np.flatnonzero(np.abs(sound) > 0.01)
    return sound[audible[0] : audible[-1]][:RATE]


def utterances(voices: list[str], per_class: int, random: np.random.Generator) -> list[tuple[Floats, int]]:
    """Returns sounds with their classes. A quarter of the last class has no word at all."""
    spoken = []
    for label, name in enumerate(CLASSES):
        for count in range(per_class):
            word = name if name in KEYWORDS else str(random.choice(OTHER_WORDS))
            is_silent = name not in KEYWORDS and count % 4 == 0
            spoken.append((np.zeros(1) if is_silent else say(word, str(random.choice(voices)), random), label))
    return spoken


def recorded(sound: Floats, peak_dbfs: float, random: np.random.Generator) -> Pcm:
    """Puts the sound somewhere in a second of noise that is 25 to 60 dB below its peak."""
    second = random.normal(0, 10 ** (-random.uniform(25, 60) / 20), RATE)
    start = random.integers(RATE - len(sound) + 1)
    second[start : start + len(sound)] += sound
    return np.asarray(np.round(second * 32767 * 10 ** (peak_dbfs / 20)), np.int16)
