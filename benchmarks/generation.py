"""Builds and runs examples/gpt2, and generates the same tokens with ONNX Runtime. The tests use this too."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import product
from product import Array

EXAMPLE = product.ROOT / "examples/gpt2"


def reference_tokens(model: Path, prompt: Sequence[int], count: int) -> tuple[list[int], Array]:
    """The prompt and `count` greedy tokens after it, and the logits of each step."""
    session = product.reference_session(model)
    caches = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[2:]}
    tokens, rows = list(prompt), []
    for position in range(len(prompt) + count - 1):
        feeds = {"token": np.array([tokens[position]]), "position": np.array([position])}
        logits, *updated = session.run(None, feeds | caches)
        caches = dict(zip(caches, updated, strict=True))
        rows.append(logits)
        if position == len(tokens) - 1:
            tokens.append(int(logits.argmax()))
    return tokens, np.concatenate(rows)


def build_program(folder: Path, options: Sequence[str]) -> Path:
    """From the folder's model.onnx and vocabulary.h: a position-independent program, linked with glibc."""
    library = "--board", "linux", "--emit", "lib", "--name", "gpt2"
    product.report("compile", folder / "model.onnx", "-o", folder, *library, *options)
    flags = "-O2", "-Wall", "-Wextra", "-Werror", "-fPIE", "-pie", f"-I{folder}"
    sources = EXAMPLE / "generate.c", folder / "libgpt2.a"
    subprocess.run(["riscv64-linux-gnu-gcc", *flags, *sources, "-o", folder / "generate"], check=True)
    return folder / "generate"


def generate(program: Path, prompt: str, count: int) -> bytes:
    return subprocess.check_output(["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu", program, prompt, str(count)])
