"""Where a model's bytes and arithmetic go, op by op. Each unknown size counts as 1, and a loop's body once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from .formats.kernels import options_of
from .ir import VARIABLE, YIELD, Block, Effect, Module, Op, TensorType, Value, tfl
from .ir.liveness import Liveness, element_count
from .ir.types import INT4, STRING
from .ops.carried import ENCODED, usual_record

Kind = Literal["input", "output", "linear", "elementwise", "movement", "control", "other"]


class Layer(NamedTuple):
    """An op, or an input or output of its graph."""

    op: str
    name: str  # of the source's node, or the key
    kind: Kind
    reads: list[int]  # the layers that it takes operands from, by position
    results: list[TensorType]
    activation: str | None = None  # that is fused into it
    weights: Sequence[TensorType] = ()  # as stored; only those that no earlier layer has
    weight_bytes: int = 0
    multiply_adds: int = 0
    live_bytes: int = 0  # of activations, while it runs


class Graph(NamedTuple):
    """A signature or another function, or a region of a loop or branch."""

    title: str
    function: str
    layers: list[Layer]  # in the order of execution


def count_ops(module: Module) -> Counter[str]:
    return Counter(op.name for op in module.walk() if op.definition not in (YIELD, VARIABLE, ENCODED))


def graphs_of(module: Module) -> list[Graph]:
    """The signatures' first."""
    counted: set[object] = set()
    graphs = []
    for function in sorted(module.functions.values(), key=lambda function: function.signature is None):
        key, inputs, outputs = function.signature or (function.name, (), ())
        for title, block in titled_blocks(key, function.body):
            names = (inputs, outputs) if block is function.body else ((), ())
            graphs.append(Graph(title, function.name, _layers(block, *names, counted)))
    return graphs


def titled_blocks(title: str, block: Block) -> Iterator[tuple[str, Block]]:
    yield title, block
    for op in block.ops():
        roles = ("condition", "body") if "while" in op.name.lower() else ("then", "else")
        for index, region in enumerate(op.regions):
            role = roles[index] if len(op.regions) == len(roles) else f"region {index}"
            yield from titled_blocks(f"{op.location or op.name}: {role}", region)


def _layers(block: Block, inputs: Sequence[str], outputs: Sequence[str], counted: set[object]) -> list[Layer]:
    layers: list[Layer] = []
    positions: dict[Value, int] = {}

    def add(layer: Layer, results: Sequence[Value]) -> None:
        positions.update(dict.fromkeys(results, len(layers)))
        layers.append(layer)

    def reads(values: Sequence[Value]) -> list[int]:
        return list(dict.fromkeys(positions[value] for value in values if value in positions))

    def new_weights(values: Sequence[Value]) -> list[Value]:
        fresh = {_identity(x): x for x in map(_as_stored, values) if x is not None and _identity(x) not in counted}
        counted.update(fresh)
        return list(fresh.values())

    for index, argument in enumerate(block.arguments):
        add(Layer("input", inputs[index] if inputs else f"argument {index}", "input", [], [argument.type]), [argument])
    for value in block.captures():
        if _as_stored(value) is None:
            add(Layer("input", value.op.location if value.op else "outer argument", "input", [], [value.type]), [value])
    liveness = Liveness(block)
    for op, live_bytes in zip(liveness.ops, liveness.profile(liveness.ops), strict=True):
        if op.definition in (YIELD, VARIABLE) or (op.results and _as_stored(op.result) is not None):
            continue
        weights = new_weights(op.operands)
        activation = options_of(op).get("fused_activation_function", "NONE")
        layer = Layer(
            op.name.removeprefix("tfl."),
            op.location,
            _kind(op),
            reads([*op.operands, *(value for region in op.regions for value in region.captures())]),
            [result.type for result in op.results],
            None if activation == "NONE" else str(activation).lower(),
            [value.type for value in weights],
            sum(map(_stored_bytes, weights)),
            multiply_adds(op),
            live_bytes,
        )
        add(layer, op.results)
    for index, result in enumerate(block.results):
        weights = new_weights([result])
        output = Layer(
            "output", outputs[index] if outputs else f"result {index}", "output", reads([result]), [result.type]
        )
        add(output._replace(weights=[x.type for x in weights], weight_bytes=sum(map(_stored_bytes, weights))), [])
    return layers


def _as_stored(value: Value) -> Value | None:
    """The constant in the file, if the value is one or is only that decoded."""
    while value.op is not None and value.op.name in ("tfl.dequantize", "tfl.densify"):
        value = value.op.operands[0]
    is_stored = (value.constant is not None and not value.is_absent) or (value.op and value.op.definition is ENCODED)
    return value if is_stored else None


def _identity(value: Value) -> object:
    return value if value.constant is None else value.constant.identity()


def _stored_bytes(value: Value) -> int:
    if value.constant is None:
        return value.op.attrs["data"].nbytes if value.op else 0
    if value.dtype is STRING:
        return sum(map(len, value.constant.load().flat))
    return (value.constant.size + 1) // 2 if value.dtype is INT4 else value.constant.nbytes


def _kind(op: Op) -> Kind:
    record = usual_record(op)
    if multiply_adds(op):
        return "linear"
    if op.regions or record.effect in (Effect.READ, Effect.WRITE):
        return "control"
    if record.moves_data or record in (tfl.concatenation, tfl.pack, tfl.pad, tfl.padv2, tfl.shape):
        return "movement"
    return "elementwise" if record.elementwise else "other"


def multiply_adds(op: Op) -> int:
    """Of convolutions and matrix products. What other ops do is small beside that, and is not counted."""
    record = usual_record(op)
    shapes = [value.type.shape or () for value in op.operands]
    if (roles := record.weights) and len(shapes) > max(roles.weights, roles.input):
        # Every weight meets each position once: of the result or, for a transposed convolution, of the input.
        side = shapes[roles.input] if roles.input else op.result.type.shape or ()
        return element_count(side[:-1]) * element_count(shapes[roles.weights])
    if record is tfl.batch_matmul and len(shapes[0]) > 1:
        depth = shapes[0][-2 if options_of(op).get("adj_x") else -1]
        return element_count((*(op.result.type.shape or ()), depth))
    if record.name.endswith(("lstm", "rnn")):
        matrices = [x.type.shape or () for x in op.operands if _as_stored(x) is not None]
        return element_count(shapes[0][:-1]) * sum(element_count(shape) for shape in matrices if len(shape) == 2)
    return 0
