"""ONNX's backend suite: every case in f32, and seeded samples in the other formats, on RV32 and with vectors.

`scripts/conformance` runs all of fixed and q16, and with `--vlen` all cases on vectors.
"""

import random

import pytest
from onnx_suite import all_cases, passing_cases, run_case

PASSING = passing_cases()


def sample(target, count, seed=0):
    return random.Random(seed).sample([case for case, targets in PASSING.items() if target in targets], count)


@pytest.mark.parametrize("case", all_cases())
def test_passes_or_is_refused(case):
    outcome = run_case(case, "f32")
    assert outcome.verdict in (["passed"] if case in PASSING else ["passed", "refused"]), outcome.detail


@pytest.mark.parametrize("case", sample("f32", 150))
def test_passes_on_rv32(case):
    outcome = run_case(case, "f32-rv32")
    assert outcome.verdict == "passed", outcome.detail


@pytest.mark.parametrize(
    ("target", "case"),
    [(target, case) for target, count in (("fixed", 300), ("q16", 200)) for case in sample(target, count)],
)
def test_passes_without_an_fpu(target, case):
    outcome = run_case(case, target)
    assert outcome.verdict == "passed", outcome.detail


@pytest.mark.parametrize(
    ("target", "vlen", "case"),
    [
        (target, vlen, case)
        for target in ("f32", "fixed", "q16")
        for vlen in (128, 256, 1024)
        for case in sample(target, 14, seed=vlen)
    ],
)
def test_passes_with_vectors(target, vlen, case):
    outcome = run_case(case, target, vlen)
    assert outcome.verdict == "passed", outcome.detail
