"""Turning ops into nodes: those of the graph, and those of the functions that its branches and loops call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ....schemas.tensorflow import Proto, message_class, op_defs
from ...errors import ModelError, Unsupported
from ...ir import YIELD, Block, Constant, Function, Op, ShapeAttr, SymbolRef, TensorType, Value, tf
from ...ir.control_edges import fewest_control_edges
from ...ir.effects import accesses, is_pure, ordering_constraints
from ...ir.types import RESOURCE, VARIANT
from ...ops import control
from ..names import UniqueNames
from ..raw import checked_load
from .node_defs import dtype_number, node_def, result_arguments, write_attributes
from .node_names import node_name
from .nodes import parse_tensor

_STALE_HINTS = ("_class", "_output_shapes", "_read_only_resource_inputs")  # they name or count what may be gone
_FUNCTIONAL = {control.IF_REGION: "If", control.CASE_REGION: "Case", control.WHILE_REGION: "While"}


class Library:
    def __init__(self, reserved: Sequence[str]) -> None:
        self.functions: list[Proto] = []
        self._names = UniqueNames([*op_defs(), *reserved])

    def add_region(self, wanted: str, block: Block, inputs: Sequence[Value], results: Sequence[Value]) -> SymbolRef:
        name = self._names.claim("".join(each if each.isalnum() else "_" for each in node_name(wanted)))
        self.add(name, block, inputs, results)
        return SymbolRef(name)

    def add(self, name: str, block: Block, inputs: Sequence[Value], results: Sequence[Value]) -> None:
        function = message_class("tensorflow.FunctionDef")(signature={"name": name})
        signature = function.signature
        input_names = [f"input_{index}" for index in range(len(inputs))]
        output_names = [f"output_{index}" for index in range(len(results))]
        scope = Scope(self, [*input_names, *output_names], is_function=True)
        for input_name, value in zip(input_names, inputs, strict=True):
            signature.input_arg.add(name=input_name, type=dtype_number(value.dtype))
            scope.tensors[value] = input_name
        order = plan_order(block, [results])
        function.node_def.extend(scope.add_ops(block, order))
        for output_name, value in zip(output_names, results, strict=True):
            function.node_def.extend(scope.add_constants([value]))
            signature.output_arg.add(name=output_name, type=dtype_number(value.dtype))
            function.ret[output_name] = scope.tensors[value]
        # A caller may use none of the results, so the effects that they imply are named too.
        for index, op in enumerate(order.last_effects):
            signature.control_output.append(f"effect_{index}")
            function.control_ret[f"effect_{index}"] = scope.nodes[op]
        definitions = [op_defs().get(node.op) for node in function.node_def]
        signature.is_stateful = any(definition is None or definition.is_stateful for definition in definitions)
        self.functions.append(function)


class Order(NamedTuple):
    edges: dict[Op, list[Op]]
    before_results: list[list[Op]]  # for each group of results, the effects that computing it does not imply
    last_effects: list[Op]  # those that no other effect waits for


def plan_order(block: Block, groups: Sequence[Sequence[Value]], start: Op | None = None) -> Order:
    """The control edges of a block. Every op that touches state also follows `start`."""
    ops = block.ops()[:-1]
    constraints: dict[Any, list[Any]] = dict(ordering_constraints(block))
    constraints.pop(block.terminator, None)
    effects = [op for op in constraints if (touched := accesses(op)) is None or any(touched.values())]
    producers: dict[Any, list[Any]] = {}
    if start is not None:
        producers[start] = []
        constraints = {op: earlier or [start] for op, earlier in constraints.items()}
    for op in ops:
        producers[op] = _producers(block, [*op.operands, *(x for region in op.regions for x in region.captures())])
    for index, values in enumerate([*groups, ()]):
        producers[index], constraints[index] = _producers(block, values), effects
    edges = fewest_control_edges(producers, constraints)
    *before_results, last_effects = (edges.pop(index, []) for index in range(len(groups) + 1))
    return Order(edges, before_results, last_effects)


def _producers(block: Block, values: Sequence[Value]) -> list[Op]:
    return [value.op for value in values if value.op is not None and value.op.block is block]


class Scope:
    """The nodes of the graph or of one function, which spell a tensor differently."""

    def __init__(self, library: Library, reserved: Sequence[str], is_function: bool = False) -> None:
        self.tensors: dict[Value, str] = {}
        self.nodes: dict[Op, str] = {}
        self._library = library
        self._is_function = is_function
        self._names = UniqueNames(reserved)
        self._constants: dict[object, str] = {}

    def claim(self, wanted: str) -> str:
        return self._names.claim(node_name(wanted))

    def add_entry_point(self, function: Function, start: Op | None) -> Iterator[Proto]:
        """Whichever output is fetched, all of the function's effects happen."""
        assert function.signature is not None
        body = function.body
        for name, value in zip(function.signature.inputs, body.arguments, strict=True):
            yield self._node("Placeholder", name, dtype=value.dtype, shape=ShapeAttr(value.type.shape))
            self.tensors[value] = name
        fetched: dict[str, dict[int, Value]] = {}
        for output, value in zip(function.signature.outputs, body.results, strict=True):
            name, index = parse_tensor(output)
            fetched.setdefault(name, {})[index] = value
        order = plan_order(body, [list(values.values()) for values in fetched.values()], start)
        copies = {}
        for (name, values), effects in zip(fetched.items(), order.before_results, strict=True):
            op = next(iter(values.values())).op
            is_as_fetched = op and all(op.results[index : index + 1] == [value] for index, value in values.items())
            if op and is_as_fetched and op.location == name and not effects and op not in self.nodes:
                self.nodes[op] = name
            else:
                copies[name] = values, effects
        yield from self.add_ops(body, order)
        yield from self._add_copies(copies, order.last_effects)

    def _add_copies(
        self, copies: dict[str, tuple[dict[int, Value], list[Op]]], last_effects: list[Op]
    ) -> Iterator[Proto]:
        waiting = [effects for _, effects in copies.values() if effects]
        joint = None
        if sum(map(len, waiting)) > len(waiting) + len(last_effects):
            joint = self.claim("effects")
            yield self._node("NoOp", joint, self._controls(last_effects))
        for name, (values, effects) in copies.items():
            controls = [f"^{joint}"] if joint and effects else self._controls(effects)
            listed = [values.get(index, values[max(values)]) for index in range(max(values) + 1)]
            yield from self.add_constants(listed)
            inputs, dtypes = [*map(self.tensors.__getitem__, listed), *controls], tuple(x.dtype for x in listed)
            yield (
                self._node("IdentityN", name, inputs, T=dtypes)
                if dtypes[1:]
                else self._node("Identity", name, inputs, T=dtypes[0])
            )

    def add_ops(self, block: Block, order: Order) -> Iterator[Proto]:
        for op in block.ops():
            if op.definition is not YIELD:
                yield from self.add_op(op, order.edges.get(op, ()))

    def add_op(self, op: Op, earlier: Sequence[Op] = ()) -> Iterator[Proto]:
        if op not in self.nodes:
            self.nodes[op] = self.claim(op.location or op.definition.short_name)
        name = self.nodes[op]
        try:
            if op.definition.dialect != "tf" or (op.regions and op.definition not in _FUNCTIONAL):
                raise Unsupported("a GraphDef has no such op")
            plain = self._functional(op, name) if op.regions else op
            node = _bare_node(plain)
            tensors = self._result_names(plain, node, name)
        except Unsupported as cause:
            raise ModelError(
                f"node {op.location!r} ({op.name}) cannot be written: {cause}; write .tflite or .mlir"
            ) from None
        yield from self.add_constants(plain.operands)
        node.name, node.device = name, op.attrs.get("device", "")
        node.input[:] = [*map(self.tensors.__getitem__, plain.operands), *self._controls(earlier)]
        self.tensors.update(zip(op.results, tensors, strict=False))
        yield node

    def add_constants(self, values: Sequence[Value]) -> Iterator[Proto]:
        for value in values:
            if value.constant is not None and value not in self.tensors:
                key = value.constant.identity()
                if key not in self._constants:
                    name = self.claim(value.name or "Const")
                    self._constants[key] = f"{name}:output:0" if self._is_function else name
                    loaded = Constant(value.dtype, value.constant.shape, checked_load(value.constant))
                    yield self._node("Const", name, dtype=value.dtype, value=loaded)
                self.tensors[value] = self._constants[key]

    def _controls(self, earlier: Sequence[Op]) -> list[str]:
        return [f"^{self.nodes[op]}" for op in earlier]

    def _node(self, op: str, name: str, inputs: Sequence[str] = (), **attrs: object) -> Proto:
        node = message_class("tensorflow.NodeDef")(op=op, name=name, input=inputs)
        write_attributes(node, attrs)
        return node

    def _result_names(self, op: Op, node: Proto, name: str) -> list[str]:
        if not self._is_function:
            return [f"{name}:{index}" if index else name for index in range(len(op.results))]
        if node.op not in op_defs():
            raise Unsupported("in a branch or a loop, its outputs go by names that only its own library knows")
        return [f"{name}:{argument}:{index}" for argument, index in result_arguments(node)]

    def _functional(self, op: Op, name: str) -> Op:
        """The op that calls functions for the regions. Large constants are passed in, so that each is stored once."""
        used = dict.fromkeys(value for region in op.regions for each in region.walk() for value in each.operands)
        captures = [*dict.fromkeys(value for region in op.regions for value in region.captures())]
        captures += [value for value in used if value.constant is not None and not value.constant.is_small]
        kind, results, add = _FUNCTIONAL[op.definition], list(op.results), self._library.add_region
        attrs: dict[str, object]
        if kind == "While":
            cond, body = op.regions
            results += captures
            attrs = {
                "cond": add(f"{name}_cond", cond, cond.arguments + captures, cond.results),
                "body": add(f"{name}_body", body, body.arguments + captures, body.results + captures),
                "T": tuple(value.dtype for value in results),
            }
        else:
            roles = ("then", "else") if kind == "If" else range(len(op.regions))
            pairs = zip(roles, op.regions, strict=True)
            branches = tuple(add(f"{name}_{role}", region, captures, region.results) for role, region in pairs)
            attrs = {"then_branch": branches[0], "else_branch": branches[1]} if kind == "If" else {"branches": branches}
            attrs |= {"Tin": tuple(x.dtype for x in captures), "Tout": tuple(x.dtype for x in results)}
        # Without these, TensorFlow would take a loop's results to have the shapes of its operands.
        attrs["output_shapes"] = tuple(
            ShapeAttr(None if x.dtype in (RESOURCE, VARIANT) else x.type.shape) for x in results
        )
        record = tf.records[f"Stateless{kind}" if is_pure(op) else kind]
        functional = Op(record, (), [TensorType(value.dtype) for value in results], attrs, op.location)
        functional.operands = [*op.operands, *captures]
        return functional


def _bare_node(op: Op) -> Proto:
    """With its op and its attributes."""
    attrs = {name: value for name, value in op.attrs.items() if name not in ("device", *_STALE_HINTS)}
    if op.definition.short_name in op_defs():
        node = node_def(op, may_call=True)
        node.ClearField("experimental_debug_info")
        attrs = {name: value for name, value in attrs.items() if name[:1] == "_" and not isinstance(value, SymbolRef)}
        if "table_id" in op.attrs:  # freeze-tables may make two tables of one
            attrs["shared_name"] = f"{op.attrs['shared_name']}_{op.attrs['table_id']}"
    else:
        node = message_class("tensorflow.NodeDef")(op=op.definition.short_name)
    write_attributes(node, attrs)
    return node
