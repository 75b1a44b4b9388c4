"""Between a verbatim module and a model, which has signatures and saved values in place of attributes for them."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath

from ...errors import ModelError
from ...ir import Attributes, Builder, Constant, Function, Module, Op, ShapeAttr, Signature, SymbolRef, Value, tf
from ...ir.types import RESOURCE, STRING, TensorType
from ...ir.written import OpaqueType, Verbatim, Written
from ...ops import control
from ...ops.common import build_tf
from ...ops.state import READ_VARIABLE_OP, VAR_HANDLE, VAR_HANDLE_OP, assign
from ...ops.tables import INITIALIZE_FROM_FILE
from ..names import UniqueNames
from ..raw import encoded
from .carrying import carry
from .casts import STATISTICS, fold_wide_pair, is_too_wide, keep_range_narrow, take_cast
from .executor import GRAPH, dataflow_op, lift
from .metadata import take_metadata
from .model_printer import ENTRY_FUNCTION, EXPORTED_NAMES, INDEX_PATH, INITIALIZER_TYPE
from .printer import Style
from .reader import parse_mlir
from .type_parser import TypeParser
from .writer import print_module

DEFAULT_KEY = "serving_default"

_FORWARDING = ("tensor.cast", "tf.Cast", "quant.stats_ref", *STATISTICS)
_SCOPES = ("tf_device.launch", "tf_device.cluster", "tfl.control_node")  # they say where or when their ops run


def as_verbatim(module: Module) -> None:
    """Make a model the module that its text would be read as. No constant is loaded."""
    if module.is_verbatim:
        return
    pieces, constants = [], {}
    for piece in print_module(module, Style()):
        if isinstance(piece, Constant):
            constants[name := f"c{len(constants)}"] = piece
            piece = f"dense_resource<{name}> : tensor<f32>"
        pieces.append(piece)
    parsed = parse_mlir("".join(pieces), constants=constants)
    for field in ("attrs", "declarations", "functions", "is_verbatim", "variables", "written"):
        setattr(module, field, getattr(parsed, field))


def as_model(module: Module) -> None:
    if not module.is_verbatim:
        return
    symbols = {op.attrs["sym_name"]: op for op in module.declarations if "sym_name" in op.attrs}
    for function in module.functions.values():
        for op in reversed(function.body.walk()):
            if op.block is not None:
                _plain_op(module, op, symbols)
        _bind_inputs(module, function, symbols)
    _order_initializers(module)
    _name_entry_points(module)
    take_metadata(module)
    ops = module.walk()
    _check_types(module, ops)
    _declare_variable_shapes(ops)
    _forget_declared_shapes(ops)
    if any(op.definition is INITIALIZE_FROM_FILE for op in ops):
        _find_assets(module, ops)
    for holder in (module, *module.functions.values()):
        holder.attrs = {name: value for name, value in holder.attrs.items() if not _is_interface(name)}
    module.is_verbatim, module.declarations, module.written = False, [], Written()


def _is_interface(attribute: str) -> bool:
    return attribute.startswith("tf_saved_model.") or attribute in (ENTRY_FUNCTION, "sym_name")


def _replace(op: Op, values: list[Value]) -> None:
    for old, new in zip(op.results, values, strict=False):
        old.replace_uses(new)
    op.erase()


def _plain_op(module: Module, op: Op, symbols: dict[str, Op]) -> None:
    """Replace an op that only text has by those that a model has."""
    name = op.name
    if op.definition is GRAPH:
        if other := dataflow_op(op):
            raise ModelError(
                f"node {other.location!r} is a {other.name}, which only the function of a whole graph may hold; "
                "run TensorFlow's tf-functionalize-control-flow first, or convert the model that the text came from"
            )
        lift(op)
    elif name in _FORWARDING and len(op.results) == 1 and op.operands and op.operands[0].dtype is op.result.dtype:
        _replace(op, op.operands)
    elif (
        _is_copy(op) and op.operands[0].type.shape is None
    ):  # the writer adds it again, but no kernel's check would pass it
        measure = op.operands[1].op
        _replace(op, op.operands)
        if measure and not measure.result.uses:
            measure.erase()
    elif take_cast(op) or is_too_wide(op):
        (fold_wide_pair if is_too_wide(op) else keep_range_narrow)(op)
    elif op.definition is control.FUNC_CALL and (callee := op.attrs["callee"].name) not in module.functions:
        raise ModelError(f"node {op.location!r} calls {callee!r}, which the text only declares; give it a body")
    elif name in _SCOPES and len(op.regions) == 1 and op.block and not op.regions[0].arguments:
        for nested in op.regions[0].ops()[:-1]:
            op.block.insert(nested, op)
        if name == "tfl.control_node":
            op.set_operands(())  # its later nodes have gone, and nothing else takes its control result
        _replace(op, op.regions[0].results)
    elif name.removesuffix("_func") in _SCOPES and isinstance(op.attrs.get("func"), SymbolRef):
        op.definition, op.attrs = control.FUNC_CALL, {"callee": op.attrs["func"]}
    elif "value" in op.attrs and op.definition.lower and op.definition not in tf.records.values():  # a loose constant
        _replace(op, [op.definition.lower(op, None)])
    elif name in ("tf.NoOp", "tfl.no_value") or (op.results and "value" in op.attrs and not op.operands):
        if not any(result.uses for result in op.results):
            op.erase()
    elif name.startswith("ml_program.global_") and isinstance(symbol := op.attrs.get("global"), SymbolRef):
        b = Builder.in_front_of(op)
        handle = _saved_variable(module, b, symbol.name, symbols)
        if op.operands:
            assign(b, handle, op.operands[0])
        _replace(op, [build_tf(b, "ReadVariableOp", [handle], result.dtype) for result in op.results])
    elif op.definition.dialect == "tfl" and op.definition.kernel is None and "session_init_function" not in op.attrs:
        carry(op)
    elif op.definition is VAR_HANDLE_OP and not op.attrs["shared_name"]:
        op.attrs["shared_name"] = str(op.location)
    elif op.definition is VAR_HANDLE_OP and op.attrs["container"]:
        op.attrs["shared_name"] = f"{op.attrs['container']}/{op.attrs['shared_name']}"
    elif "HashTable" in name and op.attrs.get("shared_name") == "":
        op.attrs["shared_name"] = str(op.location)


def _is_copy(op: Op) -> bool:
    measure = op.operands[1].op if op.name == "tfl.reshape" and len(op.operands) == 2 and op.results else None
    return measure is not None and measure.name == "tfl.shape" and measure.operands == op.operands[:1]


def _saved_value(name: str, symbols: dict[str, Op]) -> Constant:
    declaration = symbols.get(name)
    value = declaration.attrs.get("value") if declaration else None
    if declaration and isinstance(file := declaration.attrs.get("filename"), str):
        return Constant.of(encoded(file), STRING)
    if not isinstance(value, Constant):
        raise ModelError(f"the text holds no value for the global {name!r}; print it again, and elide no constants")
    return value


def held_type(declaration: Op) -> TensorType | None:
    """The type that a global is declared with."""
    declared = declaration.attrs.get("type")
    if isinstance(declared, Verbatim) and declared.text.startswith("tensor<"):
        return TypeParser(declared.text.encode(), declaration.attrs["sym_name"]).type().tensor
    return None


def _saved_variable(module: Module, b: Builder, name: str, symbols: dict[str, Op]) -> Value:
    value = module.variables[name] = _saved_value(name, symbols)
    shape = ShapeAttr((held_type(symbols[name]) or value).shape)
    attrs = {"container": "", "shared_name": name, "dtype": value.dtype, "shape": shape}
    return b.insert(Op(VAR_HANDLE_OP, (), [TensorType(RESOURCE, ())], attrs, name)).result


def _bind_inputs(module: Module, function: Function, symbols: dict[str, Op]) -> None:
    """An argument that is bound to a global or an asset is none of the caller's."""
    body = function.body
    for argument, attrs in function.argument_attrs.items():
        if isinstance(symbol := attrs.get("tf_saved_model.bound_input"), SymbolRef) and argument in body.arguments:
            if argument.dtype is RESOURCE:
                value = _saved_variable(module, Builder(body, body.first), symbol.name, symbols)
            else:
                value = Value.of(_saved_value(symbol.name, symbols), symbol.name)
            if value.dtype is not argument.dtype:
                raise ModelError(f"the global {symbol.name!r} is {value.dtype}, but is bound as {argument.dtype}")
            argument.replace_uses(value)
            body.arguments.remove(argument)
        elif attrs.get("jax.global_constant") == "_platform_index" and function.visibility == "public":
            argument.replace_uses(Value.of(Constant.of(0, argument.dtype)))  # each platform's code means the same
            body.arguments.remove(argument)


def _order_initializers(module: Module) -> None:
    """Initializers run in the order of the module's functions. Restoring comes first."""
    listed = [op for op in module.declarations if op.name == "tf_saved_model.session_initializer"]
    names = [x.name for op in listed for x in _items(op.attrs, "initializers") if isinstance(x, SymbolRef)]
    for op in module.walk():
        if op.name == "tfl.call_once" and op.definition.kernel is None:
            names.append(str(op.attrs.get("session_init_function")))
            op.erase()
    for name in names:
        function = module.functions.get(name)
        if function is None or function.body.arguments or function.body.results:
            raise ModelError(f"the initializer {name!r} must be a function of the text with no arguments or results")
        function.is_initializer = True
    names.sort(key=lambda name: module.functions[name].attrs.get(INITIALIZER_TYPE) != "restore_op")
    others = {name: function for name, function in module.functions.items() if not function.is_initializer}
    module.functions = others | {name: module.functions[name] for name in names}


def _items(attrs: Attributes, name: str) -> tuple[object, ...]:
    value = attrs.get(name)
    return value if type(value) is tuple else ()


def _name_entry_points(module: Module) -> None:
    functions = [each for each in module.functions.values() if not each.is_initializer]
    exported = [each for each in functions if _items(each.attrs, EXPORTED_NAMES)]
    public = [each for each in functions if each.visibility == "public"]
    described = [each for each in public if ENTRY_FUNCTION in each.attrs or each.name == "main"]
    entries = exported + [each for each in described if each not in exported] or public
    if not entries:
        raise ModelError("the text has no public function; remove `private` from the one to convert")
    keys = UniqueNames()
    for function in entries:
        names = _items(function.attrs, EXPORTED_NAMES)
        key = str(names[0]) if names else DEFAULT_KEY if function.name == "main" or len(entries) == 1 else function.name
        body = function.body
        inputs = _names(function, "input", [function.argument_attrs.get(value, {}) for value in body.arguments])
        outputs = _names(
            function, "output", [function.result_attrs.get(index, {}) for index in range(len(body.results))]
        )
        function.signature = Signature(keys.claim(key), inputs, outputs)
    for function in module.functions.values():
        function.visibility, function.argument_attrs, function.result_attrs = "private", {}, {}


def _names(function: Function, role: str, attrs: list[Attributes]) -> tuple[str, ...]:
    """A signature's own keys, or else the names of the tensors, or else `input_0` and so on."""
    entry = dict(getattr(function.attrs.get(ENTRY_FUNCTION), "items", ()))
    tensors, names, found = str(entry.get(f"{role}s", "")).split(","), UniqueNames(), []
    for index, own in enumerate(attrs):
        path = _items(own, INDEX_PATH)
        key = "_".join(map(str, path)) if any(isinstance(step, str) for step in path) else ""
        tensor = tensors[index].strip().removesuffix(":0") if index < len(tensors) else ""
        found.append(names.claim(key or tensor or f"{role}_{index}"))
    return tuple(found)


def _check_types(module: Module, ops: list[Op]) -> None:
    for op in ops:
        value = op.attrs.get("value")
        if isinstance(value, Verbatim) and value.text.startswith("dense_resource<"):
            raise ModelError(f"the constant {op.location!r} was elided from the text; print it again in full")
    named = [(f"node {op.location!r}", op.results) for op in ops]
    named += [(f"the function {name!r}", each.body.arguments) for name, each in module.functions.items()]
    for owner, values in named:
        for value in values:
            if isinstance(value.dtype, OpaqueType):
                raise ModelError(f"{owner} has a value of the type {value.dtype.name[:200]}, which no model can hold")


def _declare_variable_shapes(ops: list[Op]) -> None:
    """A tfl.var_handle does not say what it holds, but its reads do."""
    handles = [op for op in ops if op.definition is VAR_HANDLE and "shape" not in op.attrs]
    shapes = {}
    for handle in handles:
        for read in handle.result.users:
            if read.results:
                name, shape = handle.attrs.get("shared_name"), read.result.type.shape
                shapes[name] = control.join(shapes.get(name, shape), shape)
    for handle in handles:
        handle.attrs["shape"] = ShapeAttr(shapes.get(handle.attrs.get("shared_name")))


def _forget_declared_shapes(ops: list[Op]) -> None:
    """Our inference relates unknown sizes to each other, and holds when an input is given another shape."""
    known = {*tf.records.values(), *control.CALLS} - {READ_VARIABLE_OP}
    for op in ops:
        if op.definition in known or op.definition in control.HOLDERS:
            for value in (*op.results, *[argument for region in op.regions for argument in region.arguments]):
                value.type, value.contents = value.type._replace(shape=None), None
            op.stale = True


def _find_assets(module: Module, ops: list[Op]) -> None:
    """A text may name any path. Only a file that lies beside it, or in `assets` there, is read."""
    if module.written.folder is None:
        return
    folder = module.written.folder.resolve()
    constants = [value.constant for op in ops for value in op.operands] + list(module.variables.values())
    for constant in constants:
        if constant is not None and constant.dtype is STRING and constant.size == 1:
            named = constant.load().item()
            name = PurePosixPath(named.decode(errors="replace").replace("\\", "/").replace("\0", "")).name[:255]
            for path in (folder / "assets" / name, folder / name):
                if os.path.isfile(path) and Path(os.path.realpath(path)).is_relative_to(folder):
                    module.assets.setdefault(named, path)
