"""Upstream's passes on the structure of a module: symbols, shapes, the executor dialect, and attributes."""

from __future__ import annotations

from collections.abc import Callable

from ...converter.errors import ModelError
from ...converter.ir import Module, ShapeAttr
from ...converter.ir.written import Verbatim
from ..inline import named_symbols, remove_unused_functions
from ..registry import Option, register


def to_verbatim(module: Module) -> None:
    """For a pass on what only upstream's dialects have. A model becomes what its text would be read as."""
    from ...converter.formats.mlir.model import as_verbatim

    as_verbatim(module)


@register("to-model")
def to_model(module: Module) -> None:
    """Interpret MLIR text as `convert` does: as signatures, saved variables and initializers."""
    if module.is_verbatim:
        from ...converter.formats.mlir.model import as_model

        as_model(module)


@register("symbol-dce")
def symbol_dce(module: Module) -> None:
    """Remove the private functions and globals that nothing public refers to."""
    remove_unused_functions(module)
    holders = [op.attrs for op in (*module.declarations, *module.walk())]
    for function in module.functions.values():
        holders += function.attrs, *function.argument_attrs.values(), *function.result_attrs.values()
    used = {name for attrs in holders for name in named_symbols(attrs)}
    module.declarations = [
        op
        for op in module.declarations
        if op.attrs.get("sym_visibility") != "private" or op.attrs.get("sym_name") in used
    ]


@register("tf-shape-inference", input_arg_shapes=Option("", "shapes for the arguments of @main, as 1,224,224,3:?,10"))
def shape_inference(module: Module, input_arg_shapes: str) -> None:
    """Infer shapes as infer-shapes does, and also into and out of the functions that are called."""
    from ...converter.ops.call_inference import infer_across_calls, set_argument_shapes

    if input_arg_shapes:
        set_argument_shapes(module, input_arg_shapes)
    infer_across_calls(module)


@register("tf-executor-to-functional-conversion")
def executor_to_functional(module: Module) -> None:
    """Replace each tf_executor.graph by the ops of its islands."""
    from ...converter.formats.mlir.executor import GRAPH, dataflow_op, lift

    for graph in reversed(module.walk()):
        if graph.definition is GRAPH:
            if op := dataflow_op(graph):
                raise ModelError(
                    f"node {op.location!r}: '{op.name}' op is not supported for lifting out of tf_executor.graph, "
                    "expected tf_executor.island"
                )
            lift(graph)


@register("tf-functional-to-executor-conversion")
def functional_to_executor(module: Module) -> None:
    """Put the ops of each function into one island of a tf_executor.graph."""
    from ...converter.formats.mlir.executor import wrap

    to_verbatim(module)
    for function in module.functions.values():
        wrap(function)
    module.written.homes.clear()  # constants move into the islands too


@register("tf-strip-saved-module-metadata")
def strip_saved_module_metadata(module: Module) -> None:
    """Remove the tf_saved_model attributes of the module, its functions, and their arguments and results."""
    _strip(module, lambda name, _: name.startswith("tf_saved_model."))


@register("tf-strip-tf-attributes")
def strip_tf_attributes(module: Module) -> None:
    """Remove, in the same places, the attributes that are named tf.* or tf_*, or hold a value of the tf dialect."""

    def is_tensorflows(name: str, value: object) -> bool:
        is_of_the_dialect = isinstance(value, Verbatim) and value.text.startswith("#tf_type")
        return name.startswith(("tf.", "tf_")) or is_of_the_dialect or isinstance(value, ShapeAttr)

    _strip(module, is_tensorflows)


def _strip(module: Module, is_unwanted: Callable[[str, object], bool]) -> None:
    to_verbatim(module)
    holders = [module.attrs]
    for function in module.functions.values():
        holders += function.attrs, *function.argument_attrs.values(), *function.result_attrs.values()
    for attrs in holders:
        for name in [name for name, value in attrs.items() if is_unwanted(name, value)]:
            del attrs[name]
