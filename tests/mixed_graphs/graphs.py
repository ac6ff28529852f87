"""From a seed to a model, its inputs, and what ONNX Runtime makes of them."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from .builder import RANGED, Builder
from .kinds import Kind, kind_of
from .models import declare, model_of, session_of
from .steps.movement import END
from .tensor import Tensor

STATE_SAMPLES = 3


@dataclass
class Graph:
    seed: int
    kind: Kind
    model: onnx.ModelProto
    # Where there is state, the first input holds several samples along one more axis.
    inputs: dict
    outputs: list[Tensor]
    # This names, for each output that is state, the input that it becomes.
    states: dict
    # The model cannot be compiled without these.
    options: list[str]

    @property
    def operators(self):
        return {node.op_type for node in self.model.graph.node}

    def expected(self):
        """The outputs of all samples, joined as `run` joins them."""
        session = session_of(self.model)
        if not self.states:
            return session.run(None, self.inputs)
        names = [output.name for output in self.outputs]
        data = self.model.graph.input[0].name
        feeds = dict(self.inputs)
        samples = []
        for sample in self.inputs[data]:
            samples.append(session.run(None, feeds | {data: sample}))
            feeds |= {state: samples[-1][names.index(output)] for output, state in self.states.items()}
        return [np.concatenate([np.atleast_1d(value) for value in values]) for values in zip(*samples, strict=True)]

    def save(self, folder):
        """Writes the layout of the ONNX model zoo, which `onnx2rv verify` reads."""
        data = folder / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        for role, arrays in (("input", self.inputs.values()), ("output", self.expected())):
            for index, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(np.asarray(array)), data / f"{role}_{index}.pb")


def next_state(b, state):
    source = b.twin(state)
    axis = b.axis(state)
    if b.chance(0.6) or state.shape[axis] == 1:
        return b.add(b.pick(["Identity", "Tanh"]), source)
    # The state is a shift register.
    old = b.add("Slice", state, b.ints([1]), b.ints([END]), b.ints([axis]), exact=True)
    new = b.add("Slice", source, b.ints([0]), b.ints([1]), b.ints([axis]), exact=True)
    return b.add("Concat", old, new, axis=axis, exact=True)


def outputs_of(b, states):
    """All that no node reads, all state, and a few others."""
    read = {name for node in b.nodes for name in node.input}

    def is_needed(tensor):
        return tensor.name in states or (tensor.name not in read and tensor not in b.inputs)

    return b.shuffled([tensor for tensor in b.live if is_needed(tensor) or b.chance(0.1)])


def make_graph(seed):
    kind = kind_of(seed)
    b = Builder(seed, kind)
    kind.add_inputs(b)
    least_nodes = b.between(*kind.least_nodes)
    while len(b.nodes) < least_nodes:
        b.attempt(b.random.choices(list(kind.steps), list(kind.steps.values()))[0])

    inputs = {tensor.name: tensor.values for tensor in b.inputs}
    states = {}
    options = []
    if kind.has_state:
        data, *carried = b.inputs
        inputs[data.name] = np.stack([data.values * np.float32(1 - sample / 4) for sample in range(STATE_SAMPLES)])
        states = {next_state(b, state).name: state.name for state in carried}
        for output, state in states.items():
            options += ["--state", f"{output}={state}"]
    if kind.has_range:
        options += ["--dim", f"{RANGED}={b.range[0]}..{b.range[1]}"]

    outputs = outputs_of(b, states)
    declared_outputs = [declare(tensor.name, tensor.dtype, [None] * tensor.rank) for tensor in outputs]
    model = model_of(b.nodes, b.declared_inputs, declared_outputs, b.weights)
    return Graph(seed, kind, model, inputs, outputs, states, options)
