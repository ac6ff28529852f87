"""What the project's own models cost. Running this writes the table that test_costs.py holds them to."""

import csv
from pathlib import Path

import product
from helpers import MODELS

TABLE = Path(__file__).with_name("costs.tsv")
FIGURES = ("instructions", "ram_bytes", "code_bytes")
CORES = [
    ("fixed", "rv32ec"),
    ("fixed", "rv32imac"),
    ("fixed", "rv32imc_zve32x_zvl128b"),
    ("q16", "rv32ec"),
    ("q16", "rv32imac"),
    ("q16", "rv32imc_zve32x_zvl128b"),
    ("f32", "rv32imafc"),
    ("f32", "rv64gcv"),
]
INT8_CORES = ["rv32imc", "rv64imac_zba_zbb", "rv32imc_zve32x_zvl128b"]
BUILDS = [
    *((model, *core, "speed") for model in ("two_layer", "operator_tour", "fashion_cnn") for core in CORES),
    *(("fashion_cnn", "int8", march, "speed") for march in INT8_CORES),
    *(
        ("fashion_cnn", precision, "rv32imc", goal)
        for precision in ("fixed", "q16", "int8")
        for goal in ("ram", "size")
    ),
]


def measure(model, precision, march, goal):
    folder = MODELS / model
    options = ["--precision", precision, "--march", march, "--optimize", goal]
    if precision == "int8":
        options += ["--calibrate", folder / "images.npy"]
    sizes = product.compile_report(folder / "model.onnx", *options)
    run = product.report("run", folder / "model.onnx", "--input", folder / "test_data_set_0/input_0.pb", *options)
    figures = (run["instructions"], sizes["arena_bytes"] + sizes["stack_bytes"], sizes["code_bytes"])
    return dict(zip(FIGURES, figures, strict=True))


def stored():
    with TABLE.open() as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return {tuple(row[:4]): dict(zip(FIGURES, map(int, row[4:]), strict=True)) for row in rows}


if __name__ == "__main__":
    rows = [("model", "precision", "march", "optimize", *FIGURES)]
    rows += [(*build, *measure(*build).values()) for build in BUILDS]
    TABLE.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
