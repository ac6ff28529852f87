"""Calls the onnx2rv program as a user's script would, and ONNX Runtime as the reference. The tests use this too."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build/bin/onnx2rv"
# Trained models, which are not part of the project.
SHARED = Path(os.environ.get("ONNX2RV_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"

Array = NDArray[Any]
Report = dict[str, Any]


class Refused(Exception):
    """The program ended with an error, whose message this holds."""


def call(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, **options)


def report(*arguments: object) -> Any:
    """What a command prints with --json."""
    result = call(*arguments, "--json")
    if result.returncode != 0:
        raise Refused(result.stderr + result.stdout)
    return json.loads(result.stdout)


def model_file(model: Path | onnx.ModelProto, folder: Path) -> Path:
    if isinstance(model, Path):
        return model
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def compile_report(model: Path | onnx.ModelProto, *options: object) -> Report:
    with tempfile.TemporaryDirectory() as folder:
        result: Report = report("compile", model_file(model, Path(folder)), "-o", folder, "--emit", "lib", *options)
        return result


@dataclass
class Run:
    outputs: list[Array]
    report: Report


def run(model: Path | onnx.ModelProto, feeds: Mapping[str, Array], *options: object) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = []
        for index, (input_name, values) in enumerate(feeds.items()):
            np.save(folder / f"{index}.npy", values)
            inputs += ["--input", f"{input_name}={folder}/{index}.npy"]
        result = report("run", model_file(model, folder), *inputs, "--output-dir", folder, *options)
        return Run([np.load(folder / f"output_{index}.npy") for index in range(len(result["outputs"]))], result)


def reference_session(model: Path | onnx.ModelProto) -> onnxruntime.InferenceSession:
    """With optimisations off, because some of them change results."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model if isinstance(model, Path) else model.SerializeToString(), options)


def reference(model: Path | onnx.ModelProto, feeds: Mapping[str, Array]) -> list[Array]:
    return list(reference_session(model).run(None, dict(feeds)))


def error_over_peak(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        raise ValueError(f"the shape is {actual.shape}, and {expected.shape} was expected")
    difference = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    return float(difference.max(initial=0) / (np.abs(expected).max(initial=0) or 1))
