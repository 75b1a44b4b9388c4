"""The graph: SSA values, ops, single-block regions, functions and modules, after MLIR.

One thing differs from MLIR. A constant is a value that no op defines and no block holds, as in LLVM, so it
is visible everywhere and vanishes with its last use. Every edit here costs constant time for each operand.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..errors import UnknownRank
from .constants import Constant
from .dims import UNKNOWN, Dim, Shape
from .records import YIELD, OpDef
from .stored import Stored
from .types import NONE, Array, DType, Quantization, TensorType
from .written import Written

Attributes: TypeAlias = dict[str, Any]
"""Values are hashable: bool, int, float, str, DType, ShapeAttr, SymbolRef, Constant, or a tuple of one of them.
MLIR text adds those of `written.py`."""

MAX_TRACKED_ELEMENTS = 64
"""Inference follows the elements of tensors up to this size: shapes, axes, permutations and paddings."""


class SymbolRef(NamedTuple):
    """An attribute that names a function."""

    name: str


class ShapeAttr(NamedTuple):
    """An attribute that holds a shape, with UNKNOWN for each size that it leaves open."""

    dims: Shape | None


class Value:
    """An op's result, a block's argument, or a constant."""

    __slots__ = ("block", "constant", "contents", "name", "op", "type", "uses")

    def __init__(self, type: TensorType, op: Op | None = None) -> None:
        self.type = type
        self.op = op
        self.block: Block | None = None  # of an argument
        self.constant: Constant | None = None
        self.name = ""  # of a constant: the source node
        self.contents: Array | None = None  # what inference knows of the elements; of dtype object if they are Dims
        self.uses: dict[tuple[Op, int], None] = {}  # an ordered set, so that output is the same on every run

    @classmethod
    def of(cls, constant: Constant, name: str = "", quantization: Quantization | None = None) -> Value:
        value = cls(TensorType(constant.dtype, constant.shape, quantization))
        value.constant = constant
        value.name = name
        return value

    @classmethod
    def absent(cls) -> Value:
        """Stands for an optional operand that is left out in front of others. Like a constant, no op defines it."""
        return cls.of(Constant.of((), NONE))

    @property
    def is_absent(self) -> bool:
        return self.type.dtype is NONE

    def __repr__(self) -> str:
        return f"<{self.op.name if self.op else 'constant' if self.constant else 'argument'} {self.type}>"

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        shape = self.type.shape
        if shape is None:
            raise UnknownRank
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def users(self) -> list[Op]:
        return list(dict.fromkeys(op for op, _ in self.uses))

    @property
    def home(self) -> Block | None:
        """The block that defines this value; None for a constant."""
        return self.op.block if self.op else self.block

    def array(self) -> Array | None:
        """The elements, if all are known. This loads a large constant: prefer building ops on it."""
        if self.constant is not None:
            return self.constant.load()
        return None if self.contents is None or self.contents.dtype == object else self.contents

    def ints(self) -> tuple[int, ...] | None:
        """The elements of an integer tensor, flattened, if all are known."""
        array = self.array()
        return None if array is None else tuple(array.ravel().tolist())

    def dims(self) -> tuple[Dim, ...] | None:
        """The elements of an integer tensor, flattened, as far as they are known; None if their number is not."""
        array = self.contents if self.constant is None else self.constant.load()
        if array is not None:
            return tuple(array.ravel().tolist())
        count = 1
        for dim in self.shape:
            if not isinstance(dim, int):
                return None
            count *= dim
        return (UNKNOWN,) * count if count <= MAX_TRACKED_ELEMENTS else None

    def stand_in(self) -> Value:
        """A value of which the same is known, with no place in the graph."""
        twin = Value(self.type)
        twin.constant, twin.contents, twin.name = self.constant, self.contents, self.name
        return twin

    def replace_uses(self, new: Value) -> None:
        if new is not self:
            for op, index in self.uses:
                op.operands[index] = new
            new.uses.update(self.uses)
            self.uses = {}


class Op:
    """One operation. `location` is the source node's name, and survives rewrites."""

    __slots__ = (
        "attrs", "block", "definition", "location", "next", "operands", "previous", "regions", "results", "stale",
    )  # fmt: skip

    def __init__(
        self,
        definition: OpDef,
        operands: Iterable[Value],
        result_types: Iterable[TensorType] = (),
        attrs: Attributes | None = None,
        location: str = "",
        regions: Sequence[Block] = (),
    ) -> None:
        self.definition = definition
        self.operands = list(operands)
        self.results = [Value(type, self) for type in result_types]
        self.attrs: Attributes = {} if attrs is None else attrs
        self.location = location
        self.regions: Sequence[Block] = regions
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None
        self.stale = True  # inference has not seen the operands as they are now
        for index, operand in enumerate(self.operands):
            operand.uses[self, index] = None
        for region in regions:
            region.parent = self

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location!r}>"

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def data(self) -> Value:
        """The first operand of dtype T, which picks the kernel."""
        return self.operands[self.definition.data_index]

    def set_operand(self, index: int, value: Value) -> None:
        del self.operands[index].uses[self, index]
        self.operands[index] = value
        value.uses[self, index] = None

    def set_operands(self, values: Iterable[Value]) -> None:
        values = list(values)
        for index, operand in enumerate(self.operands):
            del operand.uses[self, index]
        self.operands = values
        for index, operand in enumerate(values):
            operand.uses[self, index] = None

    def take_regions(self) -> Sequence[Block]:
        """Give up the regions, so that they outlive this op."""
        regions, self.regions = self.regions, ()
        return regions

    def detach(self) -> None:
        """Leave the block, keeping operands and uses."""
        block, previous, following = self.block, self.previous, self.next
        if block is None:
            return
        if previous is None:
            block.first = following
        else:
            previous.next = following
        if following is None:
            block.last = previous
        else:
            following.previous = previous
        self.block = self.previous = self.next = None

    def erase(self) -> None:
        """Leave the graph, with everything nested inside. An erased op has no block."""
        for region in self.regions:
            for nested in region.ops():
                nested.erase()
        self.set_operands(())
        self.detach()

    def clone(self, mapping: dict[Value, Value]) -> Op:
        """A detached copy that reads its operands through `mapping`, and adds its results to it."""
        operands = [mapping.get(operand, operand) for operand in self.operands]
        regions = [region.clone(mapping) for region in self.regions]
        twin = Op(
            self.definition, operands, map(_without_symbols, self.results), dict(self.attrs), self.location, regions
        )
        mapping.update(zip(self.results, twin.results, strict=True))
        return twin


def _without_symbols(value: Value) -> TensorType:
    """A copy may see other sizes than its original, so they share no symbol."""
    return value.type if value.type.static_shape is not None else value.type._replace(shape=None)


class Block:
    """Arguments, then ops in execution order, ending in a yield. Its ops may use values of enclosing blocks."""

    __slots__ = ("arguments", "first", "last", "parent")

    def __init__(self, argument_types: Iterable[TensorType] = ()) -> None:
        self.arguments: list[Value] = []
        self.first: Op | None = None
        self.last: Op | None = None
        self.parent: Op | None = None
        for type in argument_types:
            self.add_argument(type)

    def add_argument(self, type: TensorType) -> Value:
        argument = Value(type)
        argument.block = self
        self.arguments.append(argument)
        return argument

    def insert(self, op: Op, before: Op | None = None) -> Op:
        """Put `op` in front of `before`, or at the end, taking it from wherever it was."""
        if op.block is not None:
            op.detach()
        previous = self.last if before is None else before.previous
        op.block, op.previous, op.next = self, previous, before
        if previous is None:
            self.first = op
        else:
            previous.next = op
        if before is None:
            self.last = op
        else:
            before.previous = op
        return op

    def finish(self, results: Iterable[Value]) -> None:
        self.insert(Op(YIELD, results))

    @property
    def terminator(self) -> Op:
        assert self.last is not None and self.last.definition is YIELD
        return self.last

    @property
    def results(self) -> list[Value]:
        return self.terminator.operands

    def ops(self) -> list[Op]:
        """A snapshot, so the block may be edited while one loops over it."""
        ops = []
        op = self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    def walk(self) -> list[Op]:
        """A snapshot of the ops at every depth, each before those nested in it."""
        ops = []
        for op in self.ops():
            ops.append(op)
            for region in op.regions:
                ops += region.walk()
        return ops

    def encloses(self, block: Block | None) -> bool:
        """Whether `block` is this one, or is nested in it."""
        while block is not None and block is not self:
            block = block.parent.block if block.parent else None
        return block is self

    def captures(self) -> list[Value]:
        """The values, constants aside, that ops in this block take from outside it."""
        used = dict.fromkeys(operand for op in self.walk() for operand in op.operands if operand.constant is None)
        return [value for value in used if not self.encloses(value.home)]

    def clone(self, mapping: dict[Value, Value]) -> Block:
        twin = Block(map(_without_symbols, self.arguments))
        mapping.update(zip(self.arguments, twin.arguments, strict=True))
        for op in self.ops():
            twin.insert(op.clone(mapping))
        return twin


class Signature(NamedTuple):
    """How callers outside the model name a function, its arguments and its results."""

    key: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Function:
    __slots__ = ("argument_attrs", "attrs", "body", "is_initializer", "name", "result_attrs", "signature", "visibility")

    def __init__(
        self,
        name: str,
        body: Block,
        signature: Signature | None = None,
        attrs: Attributes | None = None,
        is_initializer: bool = False,
    ) -> None:
        self.name = name
        self.body = body
        self.signature = signature
        self.attrs: Attributes = {} if attrs is None else attrs
        self.is_initializer = is_initializer  # runs once, before any signature: it fills tables and variables
        self.visibility = "private"  # as MLIR text gave it
        self.argument_attrs: dict[Value, Attributes] = {}
        self.result_attrs: dict[int, Attributes] = {}

    @property
    def is_public(self) -> bool:
        return self.signature is not None or self.is_initializer or self.visibility == "public"


class Module:
    __slots__ = (
        "assets", "attrs", "declarations", "functions", "halves", "is_verbatim", "stored", "variables", "written",
    )  # fmt: skip

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self.halves: dict[Constant, bool] = {}  # constants widened to float32, and whether the model computed in half
        self.variables: dict[str, Constant] = {}  # saved values, by the `shared_name` of their tf.VarHandleOp
        self.assets: dict[bytes, Path] = {}  # the only files that ops may read, by the names that ops give them
        self.attrs: Attributes = {}
        # A module that is as MLIR text gave it has no signatures and no saved values, but attributes and
        # declarations that stand for them.
        self.is_verbatim = False
        self.declarations: list[Op] = []  # the ops that stand beside the functions
        self.written = Written()
        self.stored: Stored | None = None  # of a module that was read from a TFLite file

    def add(self, function: Function) -> Function:
        self.functions[function.name] = function
        return function

    @property
    def entry_points(self) -> list[Function]:
        return [function for function in self.functions.values() if function.signature]

    def walk(self) -> list[Op]:
        return [op for function in self.functions.values() for op in function.body.walk()]
