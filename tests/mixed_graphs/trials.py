"""Gives one graph to the program, and says how that went."""

import enum
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from .comparison import problem_of

# These only end a hang. A graph takes about a second.
SECONDS_FOR_INFERENCE = 60
SECONDS_FOR_PROGRAM = 180
SANITIZER_WORDS = ("Sanitizer", "runtime error:")


class Verdict(enum.Enum):
    OK = "ok"
    WARNED = "warned"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASHED = "crashed"
    HUNG = "hung"

    @property
    def is_fault(self):
        return self in (Verdict.WRONG, Verdict.CRASHED, Verdict.HUNG)


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str = ""


class Failure(Exception):
    def __init__(self, verdict, reason):
        super().__init__(reason)
        self.outcome = Outcome(verdict, reason)


def call(command, folder):
    """Returns the standard output, or raises Failure."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed, errors = process.communicate(timeout=SECONDS_FOR_PROGRAM)
        except subprocess.TimeoutExpired:
            # Unlike SIGKILL, this lets the program end the emulator that it started.
            process.terminate()
            raise Failure(Verdict.HUNG, f"no answer in {SECONDS_FOR_PROGRAM} s") from None
    if any(word in errors for word in SANITIZER_WORDS):
        raise Failure(Verdict.CRASHED, errors.strip())
    if process.returncode == 0:
        return printed
    message = errors.strip().rpartition("error: ")[2]
    if process.returncode != 1:
        raise Failure(Verdict.CRASHED, f"exit status {process.returncode}: {message}")
    if "--timeout" in message:
        raise Failure(Verdict.HUNG, message)
    # The compiler names the model's file in a refusal. Any later error comes from code that it has accepted.
    is_refusal = message.startswith("model.onnx: ") and "internal error" not in errors
    raise Failure(Verdict.REFUSED if is_refusal else Verdict.CRASHED, message)


def run_and_compare(program, graph, mode, folder):
    np.savez(folder / "inputs.npz", **graph.inputs)
    command = [program, "run", "model.onnx", "--input", "inputs.npz", "--output-dir", "results", "--json"]
    command += ["--timeout", str(SECONDS_FOR_INFERENCE), *mode.options, *graph.options]
    report = json.loads(call(command, folder))
    results = [np.load(folder / "results" / f"output_{index}.npy") for index in range(len(graph.outputs))]
    problem = problem_of(graph, mode, results)
    if report["status"] != 0:
        return Outcome(Verdict.WARNED, problem or "the outputs are right")
    if problem:
        return Outcome(Verdict.WRONG, problem)
    return Outcome(Verdict.OK)


def compile_only(program, graph, mode, folder):
    """With --standalone a library takes no other program, and it passes through the encoder too."""
    form = "lib" if mode.standalone else "asm"
    call([program, "compile", "model.onnx", "--emit", form, "-o", "net", *mode.options, *graph.options], folder)
    return Outcome(Verdict.OK)


def try_graph(program, graph, mode, trial=run_and_compare):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(graph.model, folder / "model.onnx")
        try:
            return trial(program, graph, mode, folder)
        except Failure as failure:
            return failure.outcome
