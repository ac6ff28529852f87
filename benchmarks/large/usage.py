"""The time and the memory of one call of onnx2rv, with those of the tools that it starts."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import product
from product import Report

SAMPLING_SECONDS = 0.01


@dataclass
class Usage:
    report: Report
    cpu_seconds: float
    peak_bytes: int


def resident_bytes(process: int, parent_program: Path | None = None) -> int:
    """A process and its descendants together now, or one of them at its own peak if that is more.

    getrusage would not do: it takes no sum, and starts a child at the size of this Python process.
    """
    folder = Path(f"/proc/{process}")
    with contextlib.suppress(OSError, KeyError):  # It may end at any moment.
        program = (folder / "exe").readlink()
        if program == parent_program:  # Until it has started its own program, a child shows its parent's memory.
            return 0
        kibibytes = dict(re.findall(r"(Vm\w+):\s+(\d+)", (folder / "status").read_text()))
        children = [int(child) for file in folder.glob("task/*/children") for child in file.read_text().split()]
        together = 1024 * int(kibibytes["VmRSS"]) + sum(resident_bytes(child, program) for child in children)
        return max(together, 1024 * int(kibibytes["VmHWM"]))
    return 0


def measured_call(*arguments: object) -> Usage:
    before, peak = os.times(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([product.PROGRAM, *map(str, arguments), "--json"], stdout=output)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(SAMPLING_SECONDS)
        after = os.times()
        output.seek(0)
        if process.returncode != 0:
            raise product.Refused(output.read() or f"onnx2rv ended with status {process.returncode}")
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        return Usage(json.load(output), seconds, peak)
