"""How the time to compile grows with a graph's nodes. Further options, such as --optimize ram, go to the compiler."""

import argparse
import resource
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import product
from onnx import helper, numpy_helper

SMALL, LARGE = 2_000, 20_000


class Graph:
    """Gathers nodes. Every weight is different, as in a trained model."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.count = 0
        self.random = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.count += 1
        name = f"t{self.count}"
        self.nodes.append(helper.make_node(operator, inputs, [name], f"{operator}_{self.count}", **attributes))
        return name

    def constant(self, values: product.Array) -> str:
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def weight(self, *shape: int, scale: float = 0.2) -> str:
        return self.constant(np.asarray(self.random.normal(0, scale, shape), np.float32))

    def integers(self, values: int | list[int]) -> str:
        return self.constant(np.asarray(values, np.int64))

    def branch(self, write: Callable[[], str]) -> onnx.GraphProto:
        outer, self.nodes = self.nodes, []
        result = write()
        inner, self.nodes = self.nodes, outer
        return helper.make_graph(inner, result, [], [onnx.ValueInfoProto(name=result)])


def elementwise(graph: Graph, x: str) -> str:
    return graph.add("Abs", graph.add("Add", graph.add("Mul", graph.add("Neg", x), graph.weight(8)), graph.weight()))


def dense(graph: Graph, x: str) -> str:
    y = graph.add("Relu", graph.add("Add", graph.add("MatMul", x, graph.weight(8, 8)), graph.weight(8)))
    return graph.add("Tanh", graph.add("Add", x, y))


def convolutions(graph: Graph, x: str) -> str:
    y = graph.add("Relu", graph.add("Conv", x, graph.weight(4, 4, 3, 3, scale=0.1), graph.weight(4), pads=[1] * 4))
    y = graph.add("Add", x, graph.add("Conv", y, graph.weight(4, 4, 1, 1), graph.weight(4)))
    return graph.add("Clip", y, *(graph.constant(np.asarray(bound, np.float32)) for bound in (0, 1)))


def transformer(graph: Graph, x: str) -> str:
    """With the arithmetic on shapes that exporters write."""

    def reshaped(value: str, rest: list[int]) -> str:
        length = graph.add("Gather", graph.add("Shape", value), graph.integers(0))
        shape = graph.add("Concat", graph.add("Unsqueeze", length, graph.integers([0])), graph.integers(rest), axis=0)
        return graph.add("Reshape", value, shape)

    def linear(value: str) -> str:
        return graph.add("Add", graph.add("MatMul", value, graph.weight(8, 8)), graph.weight(8))

    def heads(order: list[int]) -> str:
        return graph.add("Transpose", reshaped(linear(x), [2, 4]), perm=order)

    scores = graph.add("Softmax", graph.add("MatMul", heads([1, 0, 2]), heads([1, 2, 0])))
    mixed = graph.add("Transpose", graph.add("MatMul", scores, heads([1, 0, 2])), perm=[1, 0, 2])
    y = graph.add("LayerNormalization", graph.add("Add", x, linear(reshaped(mixed, [8]))), graph.weight(8))
    return graph.add("Add", y, linear(graph.add("Gelu", linear(y))))


def branches(graph: Graph, x: str) -> str:
    condition = graph.add("Greater", graph.add("ReduceMax", x, keepdims=0), graph.weight())
    then = graph.branch(lambda: graph.add("Mul", x, graph.weight(8)))
    return graph.add("If", condition, then_branch=then, else_branch=graph.branch(lambda: graph.add("Neg", x)))


def leaf(graph: Graph, x: str) -> str:
    return graph.add("Relu", graph.add("MatMul", x, graph.weight(8, 8)))


def shared_sum(graph: Graph, x: str) -> str:
    return graph.add("Mul", graph.add("Add", x, x), graph.constant(np.asarray(0.5, np.float32)))


def shrink_and_append(graph: Graph, x: str) -> str:
    """Each length is a formula of the one before."""
    shorter = graph.add("Slice", x, graph.integers([1]), graph.integers([1000]))
    return graph.add("Concat", graph.add("Neg", shorter), graph.weight(1, 8), axis=0)


def side_by_side(graph: Graph, parts: list[str]) -> list[str]:
    return [graph.add("Concat", *parts, axis=0)]


class Kind(NamedTuple):
    block: Callable[[Graph, str], str]
    shape: tuple[int, ...] = (4, 8)
    # Whether each block reads the one before, or else the input.
    chained: bool = True
    # From the results of all the blocks to the graph's outputs.
    outputs: Callable[[Graph, list[str]], list[str]] = lambda _, results: results[-1:]
    # Whether each run chooses the length of the first axis.
    ranged: bool = False

    @property
    def options(self) -> list[str]:
        return ["--dim", "n=2..8"] if self.ranged else []


KINDS = {
    "elementwise chain": Kind(elementwise),
    "dense residual layers": Kind(dense),
    "residual convolutions": Kind(convolutions, (1, 4, 8, 8)),
    "transformer blocks": Kind(transformer),
    "one wide Concat": Kind(leaf, chained=False, outputs=side_by_side),
    "one wide Sum": Kind(leaf, chained=False, outputs=lambda graph, parts: [graph.add("Sum", *parts)]),
    "many outputs": Kind(leaf, chained=False, outputs=lambda _, results: results),
    "many Ifs, each an output": Kind(branches, outputs=lambda _, results: results),
    "sums that share their terms": Kind(shared_sum),
    "ranged Concats": Kind(shrink_and_append, ranged=True),
    "one wide ranged Concat": Kind(leaf, chained=False, outputs=side_by_side, ranged=True),
}


def model_of(kind: Kind, nodes: int) -> onnx.ModelProto:
    graph, results = Graph(), ["x"]
    while graph.count < nodes:
        results.append(kind.block(graph, results[-1] if kind.chained else "x"))
    outputs = [onnx.ValueInfoProto(name=name) for name in kind.outputs(graph, results[1:])]
    x = helper.make_tensor_value_info(
        "x", onnx.TensorProto.FLOAT, ["n", *kind.shape[1:]] if kind.ranged else kind.shape
    )
    body = helper.make_graph(graph.nodes, "scaling", [x], outputs, graph.weights)
    return helper.make_model(body, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def seconds_to_compile(model: onnx.ModelProto, options: Sequence[str]) -> float:
    """Of the processor, with the assembler and the linker."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        path, before = product.model_file(model, Path(folder)), spent()
        product.report("compile", path, "--board", "linux", "-o", Path(folder) / "program", *options)
        return spent() - before


class Row(NamedTuple):
    kind: str
    small_seconds: float
    large_seconds: float
    ratio: float


def measure_scaling(options: Sequence[str] = (), kinds: Iterable[str] = KINDS) -> list[Row]:
    rows = []
    for name in kinds:
        kind = KINDS[name]
        small, large = (
            seconds_to_compile(model_of(kind, nodes), [*options, *kind.options]) for nodes in (SMALL, LARGE)
        )
        rows.append(Row(name, small, large, large / small))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", default="", metavar="WORD", help="the kinds of graph with this in their name")
    arguments, options = parser.parse_known_args()
    print(f"| Graph | {SMALL:,} nodes | {LARGE:,} nodes | Ratio |\n|---|---|---|---|")
    for row in measure_scaling(options, [name for name in KINDS if arguments.only in name]):
        print(f"| {row.kind} | {row.small_seconds:.2f} s | {row.large_seconds:.1f} s | {row.ratio:.1f} |")


if __name__ == "__main__":
    main()
