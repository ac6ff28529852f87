"""Marks for tests that need QEMU's plugin. They ask QEMU and not onnx2rv, so that a broken plugin still fails."""

import subprocess
import sys

import pytest


def has_plugins(program):
    """Only a QEMU that is built with plugins goes as far as looking for the file."""
    idle = ["-M", "none", "-display", "none"] if "system" in program else [sys.executable]
    result = subprocess.run([program, "-plugin", "./absent.so", *idle], capture_output=True, text=True, timeout=60)
    return "Could not load plugin" in result.stderr


def needs_plugins_of(program):
    return pytest.mark.skipif(not has_plugins(program), reason=f"{program} is built without plugins")


needs_system_plugins = needs_plugins_of("qemu-system-riscv32")
needs_user_plugins = needs_plugins_of("qemu-riscv32")
