"""GraphDefs of any number of ops, in the shapes that make a compiler's algorithms go quadratic."""

import itertools
from collections.abc import Callable

import numpy as np
from tflc.schemas.tensorflow import Proto, message_class

WIDTH = 8
FLOAT, INT32 = 1, 3  # in TensorFlow's DataType
MAX_CALL_DEPTH = 150


class Nodes:
    """Adds nodes to a graph, or to a function, whose tensors are spelt differently."""

    def __init__(self, graph: Proto, function: Proto = None) -> None:
        self.graph, self.function = graph, function
        self._numbers = itertools.count()
        self._random = np.random.default_rng(len(graph.library.function))

    def add(self, op: str, *inputs: str, output: str = "z", typed: str = "T", dtype: int = FLOAT) -> str:
        nodes = self.graph.node if self.function is None else self.function.node_def
        self.last = nodes.add(name=f"{op}_{next(self._numbers)}", op=op, input=inputs)
        if typed:
            self.last.attr[typed].type = dtype
        return self.last.name if self.function is None else f"{self.last.name}:{output}:0"

    def constant(self, array: np.ndarray) -> str:
        dtype = FLOAT if array.dtype == np.float32 else INT32
        name = self.add("Const", output="output", typed="dtype", dtype=dtype)
        tensor = self.last.attr["value"].tensor
        tensor.dtype, tensor.tensor_content = dtype, array.tobytes()
        for size in array.shape:
            tensor.tensor_shape.dim.add(size=size)
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self._random.normal(0, 0.5, shape).astype(np.float32))

    def placeholder(self, *shape: int) -> str:
        name = self.add("Placeholder", typed="dtype")
        for size in shape:
            self.last.attr["shape"].shape.dim.add(size=size)
        return name

    def layer(self, x: str) -> str:
        """Three ops, none of which can go."""
        scaled = self.add("Mul", x, self.weights(WIDTH))
        return self.add("Tanh", self.add("AddV2", scaled, self.weights(WIDTH)), output="y")

    def define(self, body: Callable[["Nodes", str], str]) -> str:
        function = self.graph.library.function.add()
        function.signature.name = f"function_{len(self.graph.library.function)}"
        function.signature.input_arg.add(name="x", type=FLOAT)
        function.signature.output_arg.add(name="y", type=FLOAT)
        function.ret["y"] = body(Nodes(self.graph, function), "x")
        return function.signature.name

    def call(self, function: str, x: str) -> str:
        result = self.add("PartitionedCall", x, output="output", typed="")
        self.last.attr["f"].func.name = function
        for side in ("Tin", "Tout"):
            self.last.attr[side].list.type.append(FLOAT)
        return result


def chain(nodes: Nodes, ops: int) -> None:
    x = nodes.placeholder(-1, WIDTH)
    for _ in range(ops // 3):
        x = nodes.layer(x)


def fan_out(nodes: Nodes, ops: int) -> None:
    x = nodes.placeholder(-1, WIDTH)
    branches = [nodes.layer(x) for _ in range(ops // 3)]
    nodes.add("ConcatV2", *branches, nodes.constant(np.array(1, np.int32)))
    nodes.last.attr["N"].i = len(branches)


def many_functions(nodes: Nodes, ops: int) -> None:
    x = nodes.placeholder(-1, WIDTH)
    for _ in range(ops // 3):
        x = nodes.call(nodes.define(Nodes.layer), x)


def deep_nesting(nodes: Nodes, ops: int) -> None:
    """Towers of functions, each of which calls the one below it."""
    x = nodes.placeholder(-1, WIDTH)
    for layers in np.array_split(range(ops // 3), -(-ops // 3 // MAX_CALL_DEPTH)):
        below = nodes.define(Nodes.layer)
        for _ in layers[1:]:
            below = nodes.define(lambda inner, x, below=below: inner.layer(inner.call(below, x)))
        x = nodes.call(below, x)


def unrolled_rnn(nodes: Nodes, ops: int) -> None:
    steps = ops // 5
    sequence = nodes.add("Unpack", nodes.placeholder(-1, steps, WIDTH))
    nodes.last.attr["num"].i, nodes.last.attr["axis"].i = steps, 1
    kernel, recurrent, bias = nodes.weights(WIDTH, WIDTH), nodes.weights(WIDTH, WIDTH), nodes.weights(WIDTH)
    state = sequence
    for step in range(steps):
        projected = nodes.add("BiasAdd", nodes.add("MatMul", f"{sequence}:{step}", kernel), bias)
        state = nodes.add("Tanh", nodes.add("AddV2", projected, nodes.add("MatMul", state, recurrent)))


KINDS = {build.__name__: build for build in (chain, fan_out, many_functions, deep_nesting, unrolled_rnn)}


def graph_bytes(kind: str, ops: int) -> bytes:
    graph = message_class("tensorflow.GraphDef")()
    graph.versions.producer = 2000
    KINDS[kind](Nodes(graph), ops)
    return graph.SerializeToString(deterministic=True)
