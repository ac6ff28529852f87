"""The measurements. Each has a name, and gives figures that can be stored as JSON."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import generation
import numpy as np
import product
import scaling
import transformers
from product import Array, Report

from large import catalogue
from large.catalogue import BY_NAME, MODELS
from large.seeded import Feeds
from large.trained import GPT2
from large.usage import measured_call

PROMPT = "The small computer on the shelf"
GREEDY_TOKENS = 20
STEPS_COUNTED = 2


def compile_and_run(model: Path, feeds: Feeds, expected: Array, options: Sequence[str]) -> Report:
    with tempfile.TemporaryDirectory(dir=model.parent) as folder:
        executable = Path(folder) / "model.elf"
        usage = measured_call("compile", model, "-o", executable, "--board", "linux", *options)
        run = product.run(executable, feeds, "--timeout", 3600)
    return usage.report | {
        "compile_seconds": usage.cpu_seconds,
        "compile_bytes": usage.peak_bytes,
        "instructions": run.report["instructions"],
        "error": product.error_over_peak(run.outputs[0], expected),
    }


def network(name: str, *options: str, cache: Path) -> Report:
    folder = catalogue.cached(BY_NAME[name], cache)
    (expected,) = catalogue.outputs_of(folder)
    options = (*BY_NAME[name].options, *options)
    figures = compile_and_run(folder / "model.onnx", catalogue.inputs_of(folder), expected, options)
    return figures | {"model_bytes": catalogue.model_bytes(folder)}


def exported_example(cache: Path) -> tuple[Path, list[str]]:
    """The folder that examples/gpt2/export.py writes, and the options to compile it with."""
    folder = cache / "gpt2_step"
    if not (folder / "options.txt").is_file():
        subprocess.run([sys.executable, generation.EXAMPLE / "export.py", folder], check=True)
    return folder, (folder / "options.txt").read_text().split()


def gpt2_step(cache: Path) -> Report:
    folder, options = exported_example(cache)
    tokens, logits = generation.reference_tokens(folder / "model.onnx", [464], STEPS_COUNTED)
    feeds = {"token": np.array(tokens[:-1]), "position": np.arange(STEPS_COUNTED)}
    figures = compile_and_run(folder / "model.onnx", feeds, logits, options)
    return figures | {"model_bytes": catalogue.model_bytes(folder)}


def gpt2_text(cache: Path) -> Report:
    folder, options = exported_example(cache)
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    original = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    by_transformers = original.generate(**prompt, max_new_tokens=GREEDY_TOKENS, do_sample=False)[0]
    by_runtime, _ = generation.reference_tokens(folder / "model.onnx", prompt["input_ids"][0].tolist(), GREEDY_TOKENS)
    text = generation.generate(generation.build_program(folder, options), PROMPT, GREEDY_TOKENS)
    return {
        "text": text.decode().removesuffix("\n"),
        "references": [tokenizer.decode(tokens) for tokens in (by_runtime, by_transformers)],
    }


MEASUREMENTS: dict[str, Callable[..., Report]] = {
    **{model.name: partial(network, model.name) for model in MODELS},
    "resnet50_vectors": partial(network, "resnet50", "--march", "rv64gcv"),
    "resnet18_batches": partial(network, "resnet18_trained", "--dim", "batch=1..8"),
    "minilm_batches": partial(network, "minilm", "--dim", "batch_size=1..8"),
    "gpt2_step": gpt2_step,
    "gpt2_text": gpt2_text,
    "scaling": lambda cache: {row.kind: row._asdict() for row in scaling.measure_scaling()},
}
