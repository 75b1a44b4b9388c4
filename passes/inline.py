"""Inlining: calls disappear, and branches and loops come to hold their code as regions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from ..converter.errors import ModelError
from ..converter.ir import Attributes, Block, Builder, Module, Op, OpDef, SymbolRef, TensorType, Value
from ..converter.ir.dims import symbol
from ..converter.ir.types import BOOL
from ..converter.ops import control
from ..converter.ops.common import build_tf
from .registry import register

MAX_OPS = 2_000_000
MAX_NESTING = 32

_REGION_FORMS = {
    **dict.fromkeys(control.FUNCTIONAL_IFS, control.IF_REGION),
    **dict.fromkeys(control.FUNCTIONAL_CASES, control.CASE_REGION),
    **dict.fromkeys(control.FUNCTIONAL_WHILES, control.WHILE_REGION),
}
_INLINED_ATTRS = ("f", "callee", "then_branch", "else_branch", "branches", "cond", "body")
_INLINED_OPS = {*control.CALLS, *_REGION_FORMS}


@register("inline")
def inline(module: Module) -> None:
    """Replace each call by its function's body, and give branches and loops their functions as regions."""
    inliner = _Inliner(module)
    for function in list(module.functions.values()):
        if function.is_public:
            inliner.expand_all(function.body)
    remove_unused_functions(module)


def remove_unused_functions(module: Module) -> None:
    pending = [name for name, function in module.functions.items() if function.is_public]
    if len(pending) == len(module.functions):
        return
    pending += module.functions.keys() & {name for op in module.declarations for name in named_symbols(op.attrs)}
    used = set(pending)
    while pending:
        function = module.functions[pending.pop()]
        for attrs in (function.attrs, *[op.attrs for op in function.body.walk()]):
            for name in named_symbols(attrs):
                if name not in used and name in module.functions:
                    used.add(name)
                    pending.append(name)
    module.functions = {name: function for name, function in module.functions.items() if name in used}


def named_symbols(attrs: Attributes) -> list[str]:
    return _named_functions(attrs.values())


def _named_functions(attrs: Iterable[object]) -> list[str]:
    names = []
    for attr in attrs:
        if isinstance(attr, tuple):
            names += [attr.name] if isinstance(attr, SymbolRef) else _named_functions(attr)
    return names


def _callees(op: Op) -> list[str]:
    return _named_functions(op.attrs.get(name) for name in _INLINED_ATTRS) if op.definition in _INLINED_OPS else []


class _Inliner:
    """Works from the outside in. A function's last caller takes its ops, so most are moved once and never copied."""

    def __init__(self, module: Module) -> None:
        self._module = module
        bodies = {name: function.body.walk() for name, function in module.functions.items()}
        declared = {op.attrs.get("sym_name") for op in module.declarations}  # text may leave out a function's body
        calls = {
            name: [callee for op in ops for callee in _callees(op) if callee not in declared]
            for name, ops in bodies.items()
        }
        self._declared = declared
        self._check_growth(calls, {name: len(ops) for name, ops in bodies.items()})
        self._calls = calls
        self._callers = Counter(callee for callees in calls.values() for callee in callees)
        self._callers.update(name for name, function in module.functions.items() if function.is_public)
        if module.is_verbatim:  # ops that are not inlined may name functions too, and must find them afterwards
            others = [op for ops in (module.declarations, *bodies.values()) for op in ops if not _callees(op)]
            self._callers.update(name for op in others for name in named_symbols(op.attrs))

    def _check_growth(self, calls: dict[str, list[str]], sizes: dict[str, int]) -> None:
        try:
            order = list(TopologicalSorter(calls).static_order())
        except CycleError as cycle:
            raise ModelError(f"the function {cycle.args[1][0]!r} calls itself, which TFLite cannot express") from None
        for name in order:
            if name not in sizes:
                raise ModelError(f"the function {name!r} is called, but the model does not contain it")
            sizes[name] += sum(sizes[callee] for callee in calls[name])
            if sizes[name] > MAX_OPS:
                raise ModelError(f"the function {name!r} would have over {MAX_OPS:,} ops with its calls inlined")

    def expand_all(self, body: Block) -> None:
        pending = [(op, 0) for op in reversed(body.ops())]
        while pending:
            op, depth = pending.pop()
            if depth > MAX_NESTING:
                raise ModelError(f"node {op.location!r} is inside more than {MAX_NESTING} nested branches and loops")
            if self._declared and not self._declared.isdisjoint(_callees(op)):
                self._callers.update(_callees(op))
                continue
            if op.definition in _REGION_FORMS:
                op = self._to_regions(op, _REGION_FORMS[op.definition])
            if op.definition in _INLINED_OPS:
                pending += [(inlined, depth) for inlined in reversed(self._inline_call(op))]
            for region in op.regions:
                pending += [(nested, depth + 1) for nested in reversed(region.ops())]

    def _inline_call(self, call: Op) -> list[Op]:
        assert call.block is not None
        ops, results = self._instantiate(_callees(call)[0], call, call.operands, call.results)
        for op in ops:
            call.block.insert(op, call)
        for old, new in zip(call.results, results, strict=True):
            old.replace_uses(new)
        call.erase()
        return ops

    def _to_regions(self, op: Op, form: OpDef) -> Op:
        b = Builder.in_front_of(op)
        if form is control.WHILE_REGION:
            operands = op.operands
            regions = [self._loop_region(op, part) for part in ("cond", "body")]
        else:
            selector, *arguments = op.operands
            operands = [_truth(b, [selector]) if form is control.IF_REGION else selector]
            regions = [self._fill(Block(), name, op, arguments, op.results) for name in _callees(op)]
        holder = b.insert(Op(form, operands, [TensorType(r.dtype) for r in op.results], {}, op.location, regions))
        if "device" in op.attrs:
            holder.attrs["device"] = op.attrs["device"]
        for old, new in zip(op.results, holder.results, strict=True):
            self._declare_alike(old, new)
            old.replace_uses(new)
        op.erase()
        return holder

    def _declare_alike(self, old: Value, new: Value) -> None:
        """Text is printed again with no inference in between, so a copy keeps the type that was written."""
        written = self._module.written
        if self._module.is_verbatim and old.dtype is new.dtype:
            new.type = old.type._replace(
                shape=old.type.shape and tuple(n if type(n) is int else symbol() for n in old.shape)
            )
            if old in written.elements:
                written.elements[new] = written.elements[old]
            if old.op and new.op and old.op in written.ops and old.op.definition is new.op.definition:
                written.ops[new.op] = written.ops[old.op]

    def _loop_region(self, loop: Op, part: str) -> Block:
        region = Block(TensorType(operand.dtype) for operand in loop.operands)
        declared = self._module.functions[loop.attrs[part].name].body.arguments
        for old, new in zip(declared, region.arguments, strict=False):
            self._declare_alike(old, new)
        self._fill(region, loop.attrs[part].name, loop, region.arguments, loop.results if part == "body" else None)
        if part == "cond":
            end = region.terminator
            end.set_operands([_truth(Builder(region, end, loop.location), end.operands)])
        return region

    def _fill(
        self, region: Block, name: str, site: Op, arguments: Sequence[Value], expected: Sequence[Value] | None
    ) -> Block:
        ops, results = self._instantiate(name, site, arguments, expected)
        for op in ops:
            region.insert(op)
        region.finish(results)
        return region

    def _instantiate(
        self, name: str, site: Op, arguments: Sequence[Value], expected: Sequence[Value] | None
    ) -> tuple[list[Op], list[Value]]:
        """The ops and results of a function that `site` calls on `arguments`."""
        self._callers[name] -= 1
        if self._callers[name]:
            copies: dict[Value, Value] = {}
            body = self._module.functions[name].body.clone(copies)
            for old, new in copies.items():
                self._declare_alike(old, new)
            self._callers.update(self._calls[name])
        else:
            body = self._module.functions.pop(name).body
        if _dtypes(body.arguments) != _dtypes(arguments) or not _returns(body, expected):
            raise ModelError(f"node {site.location!r} does not match the inputs and outputs of its function {name!r}")
        for formal, actual in zip(body.arguments, arguments, strict=True):
            formal.replace_uses(actual)
        results = list(body.results)
        body.terminator.erase()
        if device := site.attrs.get("device"):  # TensorFlow places a function's nodes with their caller
            for op in body.walk():
                op.attrs.setdefault("device", device)
        # An unnamed call says nothing about where a node is. A loop's nodes already carry its name.
        if site.definition in control.CALLS and "/" in site.location:
            for op in body.walk():
                op.location = f"{site.location}/{op.location}"
        return body.ops(), results


def _truth(b: Builder, operands: Sequence[Value]) -> Value:
    truth = build_tf(b, "ToBool", operands, BOOL)
    truth.type = TensorType(BOOL, ())
    return truth


def _dtypes(values: Sequence[Value]) -> list[object]:
    return [value.dtype for value in values]


def _returns(body: Block, expected: Sequence[Value] | None) -> bool:
    """With nothing `expected`, the function is a loop's condition."""
    return len(body.results) == 1 if expected is None else _dtypes(body.results) == _dtypes(expected)
