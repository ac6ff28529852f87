"""The build's check of which folder may include which."""

import subprocess

import product
import pytest


def check(root):
    command = ["cmake", f"-DROOT={root}", "-P", product.ROOT / "cmake/Arrows.cmake"]
    return subprocess.run(command, capture_output=True, text=True)


def check_file(root, name, header):
    (root / name).parent.mkdir(parents=True)
    (root / name).write_text(f"#include {header}\n")
    return check(root)


@pytest.mark.parametrize(
    ("name", "header"),
    [("ir/passes/a.cpp", '"ir/split/b.h"'), ("sim/a.h", '"support/b.h"'), ("support/os/a.cpp", "<unistd.h>")],
)
def test_includes_along_the_arrows_pass(tmp_path, name, header):
    assert check_file(tmp_path, name, header).returncode == 0


@pytest.mark.parametrize(
    ("name", "header", "words"),
    [
        ("ir/a.cpp", '"backend/machine/b.h"', "may not include backend/machine/"),
        ("ir/split/a.cpp", '"ir/passes/b.h"', "may not include ir/passes/"),
        ("driver/a.h", '"driver/cli/b.h"', "may not include driver/cli/"),
        ("sim/a.cpp", "<sys/stat.h>", "only support/"),
        ("ir/unlisted/a.cpp", "<vector>", "add its folder"),
    ],
)
def test_other_includes_fail_the_build(tmp_path, name, header, words):
    result = check_file(tmp_path, name, header)
    assert result.returncode != 0
    assert words in " ".join(result.stderr.split())
