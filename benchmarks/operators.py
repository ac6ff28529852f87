"""Finds speed cliffs: runs each operator in each format, and ranks its estimated cycles against its work.

The work is one cycle for each operation of the operator's definition and for each word that it reads or writes, and a
quarter of that with vectors. Operators that only rename a tensor, make a constant or steer others are left out.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import manual
import numpy as np
import onnx
import product
from onnx import helper, numpy_helper
from operator_cases import CASES, CONSTANTS, INPUTS, Case
from product import Array

OPSET = 24
STEP = CONSTANTS["step"]
# Linking a firmware and starting QEMU take longer than a case, so this many share a model.
CASES_IN_A_MODEL = 40


@dataclass(frozen=True)
class Format:
    march: str
    precision: str = "auto"
    lanes: int = 1
    quantized: bool = False


FORMATS = {
    "f32": Format("rv32imafc"),
    "vectors": Format("rv64gcv", lanes=4),
    "fixed": Format("rv32imac", "fixed"),
    "q16": Format("rv32imac", "q16"),
    "int8": Format("rv32imac", quantized=True),
}


@dataclass(frozen=True)
class Measurement:
    case: Case
    format: str
    elements: int
    instructions: int
    cycles: int
    work: float

    @property
    def excess(self) -> float:
        return self.cycles / self.work


class Graph:
    """Cases side by side. Each has tensors and nodes of its own, whose names start with its number."""

    def __init__(self, cases: Sequence[Case], quantized: bool) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {name: CONSTANTS[name] for name in ("step", "zero")}
        self.feeds: dict[str, Array] = {}
        self.outputs: list[str] = []
        self.quantized = quantized
        for number, case in enumerate(cases):
            self.add_case(str(number), case)

    def add_node(self, operator: str, operands: list[str], result: str) -> str:
        self.nodes.append(helper.make_node(operator, operands, [result], result))
        return result

    def add_operand(self, name: str, tensor: str) -> str:
        values = INPUTS[name] if name in INPUTS else CONSTANTS[name]
        holder = self.feeds if name in INPUTS else self.constants
        if not self.quantized or values.dtype != np.float32 or values.ndim < 2:
            holder[tensor] = values
            return tensor
        holder[tensor] = np.clip(np.round(values / STEP), -127, 127).astype(np.int8)
        return self.add_node("DequantizeLinear", [tensor, "step", "zero"], f"{tensor}.real")

    def add_case(self, owner: str, case: Case) -> None:
        operator, _, operands = case.node.removesuffix(")").rpartition("(")
        node = onnx.parser.parse_node(f"y = {operator}()")
        node.name = f"{owner}.node"
        for position, name in enumerate(operands.split(", ")):
            node.input.append(name and self.add_operand(name, f"{owner}.x{position}"))
        node.output[:] = [f"{owner}.y{position}" for position in range(case.outputs)]
        self.nodes.append(node)
        for result in node.output:
            if self.quantized:
                self.outputs.append(self.add_node("QuantizeLinear", [result, "step", "zero"], f"{result}.steps"))
            else:
                self.outputs.append(result)

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)
            for name, values in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        constants = [numpy_helper.from_array(values, name) for name, values in self.constants.items()]
        graph = helper.make_graph(self.nodes, "operators", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)

    def blank_outputs(self) -> dict[str, Array]:
        """An output whose length the data decides is empty, and one that ONNX cannot infer is absent."""
        outputs = onnx.shape_inference.infer_shapes(self.model()).graph.output
        types = {output.name: output.type.tensor_type for output in outputs}
        return {
            name: np.zeros([axis.dim_value for axis in kind.shape.dim], helper.tensor_dtype_to_np_dtype(kind.elem_type))
            for name, kind in types.items()
            if kind.elem_type
        }


def owned_by(owner: str, tensors: dict[str, Array]) -> list[Array]:
    return [values for name, values in tensors.items() if name.startswith(f"{owner}.")]


def measure(cases: Sequence[Case], name: str) -> Iterator[Measurement]:
    chosen = FORMATS[name]
    graph = Graph(cases, chosen.quantized)
    options = ["--march", chosen.march, "--precision", chosen.precision]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for tensor, values in graph.feeds.items():
            np.save(folder / f"{tensor}.npy", values)
            options += ["--input", f"{tensor}={folder / tensor}.npy"]
        layers = product.report("profile", product.model_file(graph.model(), folder), *options)["layers"]
    outputs = graph.blank_outputs()

    for number, case in enumerate(cases):
        owner = str(number)
        own = [layer for layer in layers if any(node["name"].startswith(f"{owner}.") for node in layer["nodes"])]
        operands = owned_by(owner, graph.feeds | graph.constants)
        results = owned_by(owner, outputs) or operands[:1]
        elements = max(operands[0].size, results[0].size)
        words = sum(values.size * max(values.itemsize / 4, 1 / chosen.lanes) for values in operands + results)
        instructions, cycles = (sum(layer[cost] for layer in own) for cost in ("instructions", "estimated_cycles"))
        yield Measurement(
            case, name, elements, instructions, cycles, (case.operations * elements + words) / chosen.lanes
        )


def sweep(cases: Sequence[Case], name: str) -> list[Measurement]:
    cases = [case for case in cases if case.quantizes or not FORMATS[name].quantized]
    starts = range(0, len(cases), CASES_IN_A_MODEL)
    return [row for start in starts for row in measure(cases[start : start + CASES_IN_A_MODEL], name)]


def ranking(rows: Sequence[Measurement], count: int | None) -> manual.Table:
    yield ["Node", "Instructions an element", "Cycles an element", "Cycles over work"], True
    for row in sorted(rows, key=lambda row: -row.excess)[:count]:
        figures = [row.instructions / row.elements, row.cycles / row.elements, row.excess]
        yield [f"`{row.case.node}`", *(f"{figure:.1f}" for figure in figures)], True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--only", metavar="REGEX", default="", help="run just the nodes in which this is found")
    parser.add_argument("--worst", metavar="N", type=int, help="print just this many rows for each format")
    arguments = parser.parse_args()
    cases = [case for case in CASES if re.search(arguments.only, case.node)]
    for name in arguments.formats:
        manual.show(name, ranking(sweep(cases, name), arguments.worst))


if __name__ == "__main__":
    main()
