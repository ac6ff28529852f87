"""If, Loop and Scan, whose bodies read tensors from outside, and sequences."""

import numpy as np
from onnx import helper

from ..builder import ANY_TYPE, need
from ..models import declare


def results_of(*nodes):
    return [declare(node.output[0], np.float32) for node in nodes]


def branch(b):
    x = b.operand()
    y = b.twin(x)
    peak = b.add("ReduceMax", x, keepdims=0, exact=True)
    condition = b.add("Greater", peak, b.real(b.pick([0.125, 150])), decides=True)
    if_true = b.node("Sub", [x.name, y.name])
    if_false = b.node(b.pick(["Identity", "Neg"]), [y.name])
    b.add(
        "If",
        condition,
        captured=(x, y),
        then_branch=helper.make_graph([if_true], "then", [], results_of(if_true)),
        else_branch=helper.make_graph([if_false], "else", [], results_of(if_false)),
    )


def loop(b):
    """The two carried values change places in each turn."""
    x = b.operand()
    y = b.twin(x)
    turn, going, first, second = (b.name("s") for _ in range(4))
    goes_on = b.node("Identity", [going])
    results = [b.node("Sub", [second, y.name]), b.node("Identity", [first]), b.node("Tanh", [second])]
    inputs = [
        declare(turn, np.int64, []),
        declare(going, bool, []),
        declare(first, np.float32),
        declare(second, np.float32),
    ]
    outputs = [declare(goes_on.output[0], bool, []), *results_of(*results)]
    body = helper.make_graph([goes_on, *results], "body", inputs, outputs)
    b.add("Loop", b.ints(b.between(1, 3)), b.constant(True), x, y, body=body, captured=(y,), results=3)


def scan(b):
    x = b.operand(ranks=(2, 3, 4))
    start = b.add("Gather", x, b.ints(0), exact=True)
    carried = b.name("s")
    row = b.name("s")
    mixed = b.node(b.pick(["Add", "Sub", "Max"]), [carried, row])
    results = [b.node("Tanh", mixed.output), b.node("Neg", [carried])]
    inputs = [declare(carried, np.float32), declare(row, np.float32)]
    body = helper.make_graph([mixed, *results], "body", inputs, results_of(*results))
    b.add("Scan", start, x, body=body, num_scan_inputs=1, scan_input_directions=[b.between(0, 1)], results=2)


def control_flow(b):
    b.pick([branch, branch, loop, loop, scan])(b)


def through_sequence(b):
    """Cuts a tensor into a sequence, and takes one item or joins them all."""
    x = b.operand(ANY_TYPE)
    axis = b.axis(x)
    extent = x.shape[axis]
    need(extent > 1 and not x.has_range(axis))
    first = b.between(1, extent - 1)
    lengths = b.pick([None, 1, 1, 2, [first, extent - first]])
    read = [x] if lengths is None else [x, b.ints(lengths)]
    keepdims = b.between(0, 1) if lengths in (None, 1) else 1
    cut = b.node("SplitToSequence", [tensor.name for tensor in read], axis=axis, keepdims=keepdims)
    if b.chance(0.7):
        read.append(b.ints(b.pick([0, -1])))
        last = b.node("SequenceAt", [cut.output[0], read[-1].name])
    else:
        last = b.node("ConcatFromSequence", cut.output, axis=b.pick([0, -1]), new_axis=b.between(0, 1))
    b.add_nodes([cut, last], read, exact=True)
