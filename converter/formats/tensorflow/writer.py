"""Writing a module of tf ops as a GraphDef that needs no checkpoint and no initializer to be run first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

from google.protobuf import text_format

from ....schemas.tensorflow import Proto, message_class, op_defs
from ...errors import ModelError, UsageError
from ...ir import Block, Builder, Module, Op, ShapeAttr, TensorType
from ...ir.types import BOOL, RESOURCE
from ...ops.common import build_tf
from ...ops.control import IF_REGION
from ...ops.state import VAR_HANDLE_OP, assign
from ..raw import Progress
from .exporter import Library, Scope
from .node_names import name_interface
from .nodes import parse_tensor

MAX_BYTES = 2**31 - 1
"""Of a message that protobuf parses."""

_PRODUCER = 1205  # TensorFlow 2.10. Any number from 22 on makes an empty shape that of a scalar.
_START = "initialize"


def write_graph_def(
    module: Module, file: BinaryIO, progress: Progress | None = None, *, as_text: bool = False, limit: int = MAX_BYTES
) -> None:
    """Node by node, so that one weight is in memory at a time. The signatures are respelt as the tensors' names."""
    if module.variables:
        raise UsageError("the model has variables, so the pipeline needs the pass freeze-variables")
    if not module.entry_points:
        raise ModelError("the module has no signature, so a GraphDef would have no outputs; export a function")
    constants = [value.constant for op in module.walk() for value in op.operands if value.constant]
    total = sum(constant.nbytes for constant in set(constants))
    if sum(constant.nbytes for constant in set(constants) if not constant.is_small) > limit:
        raise _too_large(limit)
    done = 0
    for part in _parts(module):
        data = part.SerializeToString(deterministic=True)
        done += len(data)
        if done > limit:
            raise _too_large(limit)
        file.write(text_format.MessageToBytes(part) if as_text else data)
        if progress and total:
            progress(min(done, total), total)


def _too_large(limit: int) -> ModelError:
    return ModelError(f"a GraphDef holds at most {limit:,} bytes, and this model needs more; write .tflite or .mlir")


def _parts(module: Module) -> Iterator[Proto]:
    """GraphDefs that make up the whole when they are joined, in binary or in text."""
    graph_def = message_class("tensorflow.GraphDef")
    library, used = Library(list(module.functions)), set()
    try:
        for node in _nodes(module, library):
            used.add(node.op)
            yield graph_def(node=[node])
        for function in module.functions.values():
            if not (function.signature or function.is_initializer):
                library.add(function.name, function.body, function.body.arguments, function.body.results)
    except UnicodeEncodeError as error:
        raise ModelError(f"the name {error.object!r} is not UTF-8, as a GraphDef needs; rename it") from None
    used.update(node.op for function in library.functions for node in function.node_def)
    # TensorFlow runs a deprecated op only in a graph that claims to be older than its deprecation.
    ends = [op_defs()[name].deprecation.version for name in used if name in op_defs()]
    versions = {"producer": min([_PRODUCER, *(end - 1 for end in ends if end)])}
    yield graph_def(library={"function": library.functions} if library.functions else None, versions=versions)


def _nodes(module: Module, library: Library) -> Iterator[Proto]:
    name_interface(module)
    signatures = [function.signature for function in module.entry_points if function.signature]
    scope = Scope(library, [parse_tensor(name)[0] for each in signatures for name in (*each.inputs, *each.outputs)])
    start_up = _start_up(module)
    for op in start_up:
        yield from scope.add_op(op)
    for function in module.entry_points:
        yield from scope.add_entry_point(function, start_up[-1] if start_up else None)


def _start_up(module: Module) -> list[Op]:
    """Ops that run the initializers in a session's first request: a variable of their own tells whether they have."""
    initializers = [function.body for function in module.functions.values() if function.is_initializer]
    if not initializers:
        return []
    outer, later, first = Block(), Block(), Block()
    b = Builder(outer, location=f"{_START}/done")
    attrs = {"dtype": BOOL, "shape": ShapeAttr(()), "shared_name": f"tflc/{_START}"}
    flag = b.insert(Op(VAR_HANDLE_OP, (), [TensorType(RESOURCE, ())], attrs, b.location)).result
    is_done = build_tf(b, "VarIsInitializedOp", [flag], BOOL)
    for body in initializers:
        constants = {x: x.stand_in() for op in body.walk() for x in op.operands if x.constant}  # to leave their uses
        for op in body.ops()[:-1]:
            first.insert(op.clone(constants))
    b = Builder(first, location="done")
    assign(b, flag, b.constant(True))
    first.finish(())
    later.finish(())
    outer.insert(Op(IF_REGION, [is_done], (), {}, _START, [later, first]))
    return outer.ops()
