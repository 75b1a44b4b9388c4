"""Shape inference through calls, and through the branches and loops that still name their functions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce

from ..errors import Unsupported, UsageError
from ..ir import UNKNOWN, Block, Function, Module, Op, Shape, SymbolRef, Value
from ..ir.inference import refine, try_infer
from . import control
from .control import Checkpoint, join

_MAX_DEPTH = 50  # of calls that are followed from the outside in; a deeper function is inferred by itself
_BRANCHES = (*control.CALLS, *control.FUNCTIONAL_IFS, *control.FUNCTIONAL_CASES)


def infer_across_calls(module: Module) -> None:
    """A function learns its arguments' shapes if it is private, and only one op names it."""
    inference = _Inference(module)
    for function in sorted(module.functions.values(), key=lambda function: not function.is_public):
        if function not in inference.done:
            inference.function(function)


def set_argument_shapes(module: Module, text: str) -> None:
    """`text` has a shape for each argument of the main function, with colons between them."""
    public = [function for function in module.functions.values() if function.is_public]
    main = module.functions.get("main") or (public[0] if len(public) == 1 else None)
    shapes = text.split(":")
    if main is None or len(shapes) != len(main.body.arguments):
        raise UsageError("input-arg-shapes needs a function @main, and one shape for each of its arguments")
    for argument, shape in zip(main.body.arguments, shapes, strict=True):
        sizes = shape.split(",") if shape else []
        if not all(re.fullmatch(r"\?|-1|[0-9]{1,18}", size) for size in sizes):
            raise UsageError(f"cannot read the shape {shape!r} in input-arg-shapes; write it as 1,?,3")
        try:
            refine(argument, [int(size) if size.isdigit() else UNKNOWN for size in sizes])
        except Unsupported:
            raise UsageError(f"input-arg-shapes gives {shape!r} for an argument that is {argument.type}") from None


def _symbols(values: Sequence[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, tuple):
            yield from [value.name] if isinstance(value, SymbolRef) else _symbols(value)


def _sizes(value: Value) -> Shape | None:
    """A symbol means nothing in another function."""
    shape = value.type.shape
    return shape and tuple(dim if isinstance(dim, int) else UNKNOWN for dim in shape)


def _learn(values: Sequence[Value], shapes: Sequence[Shape | None]) -> None:
    for value, shape in zip(values, shapes, strict=False):
        with suppress(Unsupported):  # the op may never run
            refine(value, shape)


class _Inference:
    def __init__(self, module: Module) -> None:
        self._functions = module.functions
        self._uses = Counter(_symbols([x for op in (*module.declarations, *module.walk()) for x in op.attrs.values()]))
        self._open: list[Function] = []
        self._visited: list[Function] = []
        self.done: set[Function] = set()

    def function(self, function: Function, shapes: Sequence[Shape | None] = ()) -> list[Shape | None]:
        """Infer it on arguments of these shapes, and return those of its results."""
        is_ours = self._uses[function.name] == 1 and not function.is_public
        if function not in self._open and len(self._open) < _MAX_DEPTH and function not in self.done:
            self.done.add(function)
            self._visited.append(function)
            self._open.append(function)
            _learn(function.body.arguments, shapes if is_ours else ())
            self._block(function.body)
            self._open.pop()
        return list(map(_sizes, function.body.results))

    def _block(self, block: Block) -> None:
        for op in block.ops():
            if op.definition in _BRANCHES:
                self._branch(op)
            elif op.definition in control.FUNCTIONAL_WHILES:
                self._loop(op)
            else:
                try_infer(op)
                if op.regions and op.definition not in control.LOOPS:  # with what the calls inside tell
                    for region in op.regions:
                        self._block(region)
                    try_infer(op)

    def _callees(self, op: Op, *attributes: str) -> list[Function]:
        names = list(_symbols([op.attrs.get(name) for name in attributes]))
        return [self._functions[name] for name in names] if self._functions.keys() >= set(names) else []

    def _branch(self, op: Op) -> None:
        shapes = list(map(_sizes, op.operands[op.definition not in control.CALLS :]))
        callees = self._callees(op, "f", "callee", "then_branch", "else_branch", "branches")
        alternatives = [self.function(callee, shapes) for callee in callees]
        _learn(op.results, [reduce(join, each) for each in zip(*alternatives, strict=False)])

    def _loop(self, op: Op) -> None:
        """Guess that the shapes stay, and weaken the guess until an iteration bears it out."""
        callees = self._callees(op, "cond", "body")
        if len(callees) != 2:
            return
        guess = list(map(_sizes, op.operands))
        functions = [function for function in self._functions.values() if function not in self.done]
        proven = Checkpoint([nested for function in functions for nested in function.body.walk()])
        arguments = [(value, value.type) for function in functions for value in function.body.arguments]
        while True:
            visited = len(self._visited)
            weaker = [join(a, b) for a, b in zip(guess, self.function(callees[1], guess), strict=False)]
            if weaker == guess[: len(weaker)]:
                break
            guess = weaker
            proven.restore()
            for value, type in arguments:
                value.type = type
            self.done.difference_update(self._visited[visited:])
        self.function(callees[0], guess)
        _learn(op.results, guess)
