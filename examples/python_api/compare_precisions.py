"""Measures a classifier on RISC-V in each precision: python compare_precisions.py models/fashion_cnn"""

import sys
from pathlib import Path

import numpy as np

import onnx2rv

folder = Path(sys.argv[1])
images, labels = np.load(folder / "images.npy"), np.load(folder / "labels.npy")
choices: dict[str, dict[str, object]] = {
    "f32": {"march": "rv32imafc"},
    "fixed": {"march": "rv32imac"},
    "q16": {"march": "rv32imac"},
    "int8": {"march": "rv32imac", "calibrate": images},
}
for precision, options in choices.items():
    with onnx2rv.Runner(folder / "model.onnx", precision=precision, **options) as runner:
        name = runner.get_inputs()[0].name
        classes = [runner.run(None, {name: image[None]})[0].argmax() for image in images]
        print(
            f"{precision}: {np.sum(labels == classes)} of {len(labels)} right, {runner.instructions:,} instructions, "
            f"{runner.description['weight_bytes']:,} bytes of weights"
        )
