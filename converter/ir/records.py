"""Op records: one value that holds all that is known of an op.

A record's functions take the operands by position. Their keyword-only parameters name the attributes that
they want, and the name `op` asks for the op itself:

    def _softmax(x, *, beta): ...
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from ..errors import Malformed
from .types import DTYPES, DType

if TYPE_CHECKING:
    from .graph import Op
    from .patterns import OpPattern, Pattern

Hook: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Hook)

# What Python raises where a rule takes for granted, say, that strides are four positive numbers.
_MISFITS = (ArithmeticError, AssertionError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


class Effect(Enum):
    NONE = "none"
    RANDOM = "random"  # differs on each run, but nothing else can tell that it ran
    READ = "read"  # of the resource that is its first operand
    WRITE = "write"
    UNKNOWN = "unknown"


class Sharing(Enum):
    """How LiteRT may give an op's result the buffer of an operand."""

    VIEWS = "views"  # the bytes stay as they are
    OVERWRITES = "overwrites"


class Operand(NamedTuple):
    name: str
    dtype: DType | None  # fixed by the signature; the builder casts to it
    is_data: bool  # has the dtype T, which all data operands share
    is_variadic: bool
    is_optional: bool


class Integer(NamedTuple):
    """What a kernel can do with quantized data. Without a constraint, each tensor may have a scale of its own."""

    bits: tuple[int, ...] = (8, 16)  # the widths that it computes rightly
    keeps_scale: bool = False  # operands and results must share one scale and zero point
    fixed: Mapping[int, tuple[float, int]] | None = None  # by width: the scale and zero point that its result must have


class Kernel(NamedTuple):
    """How a tfl op is stored in a flatbuffer, and what LiteRT's kernels for it can run."""

    builtin: str  # in the schema's BuiltinOperator; for "CUSTOM", `custom_code` names the op
    dtypes: frozenset[DType]  # of T, unquantized
    options: str | None = None  # the options table; its fields take the attributes of the same names
    max_rank: int | None = None  # of any operand or result
    version: Callable[[Op], int] | None = None  # None means 1
    fields: Callable[[Op], Mapping[str, object]] | None = None  # the options that no attribute of that name holds
    custom_code: str | None = None
    integer: Integer | None = None  # None if it takes only floats, or if `moves_data` and `dtypes` say it all
    nonempty_axes: tuple[int, ...] = ()  # it fails, or gives a wrong shape, if its data is empty along one of these
    searches: bool = False  # how much it returns depends on its data, and may be nothing


class Subset(NamedTuple):
    """The part of a LiteRT kernel that a smaller or older runtime has. The defaults leave nothing out."""

    dtypes: frozenset[DType] | None = None
    max_rank: int | None = None
    bits: tuple[int, ...] = (8, 16)  # of quantized data
    constants: tuple[str, ...] = ()  # the operands that must be constant
    faulty: tuple[str, ...] = ()  # the flags among the attributes that it gets wrong


class Weights(NamedTuple):
    """Marks an op of the form `linear(x, weights) + bias`, whose result has its channels last."""

    channel_axis: int  # the axis of the weights that runs along the result's channels
    input: int = 0  # operand positions
    weights: int = 1
    bias: int = 2


class OpDef:
    """The record of one op.

    signature   Operands and result dtypes of an op that we build: "x, k: int32 -> T, int32". An operand with no
                dtype has T; `any` leaves it free; `xs...` is variadic and a last `bias?` optional. The result
                defaults to T; `?` takes the builder's `dtype=`; the last one repeats as often as needed.
    attrs       Attribute defaults. A pattern that does not mention such an attribute requires the default.
    shape       Operand values -> the result's shape, or a list with one shape for each result.
    fold        Operand arrays -> the result's array, or a list of them.
    symbolic    `fold` also works on object arrays of dimensions, so shape arithmetic is followed through it.
    measure     Operand values -> the result's elements as dimensions, for an op that reads only shapes.
    forwards    Op -> whether it returns its leading operands unchanged.
    lower       Builder and operand values -> the values that replace the results. An op with a lowering needs
                no `shape` or `fold`: both are derived by lowering it off to the side.
    elementwise Each result element depends only on the elements at its place in the broadcast operands.
    keeps_order A result with as many elements as the first operand is that operand in another shape.
    moves_data  Each result element is an element of the first data operand, so both share their quantization.
    spelling    For attributes that MLIR writes in a form of their own, a template: "#tfl<mirror_pad_attr {}>".
    """

    __slots__ = (
        "attrs",
        "commutative",
        "data_index",
        "dialect",
        "effect",
        "elementwise",
        "fold",
        "forwards",
        "keeps_order",
        "kernel",
        "lower",
        "measure",
        "moves_data",
        "name",
        "on_2_14",
        "on_micro",
        "operands",
        "result_dtypes",
        "shape",
        "sharing",
        "short_name",
        "spelling",
        "symbolic",
        "weights",
    )  # fmt: skip

    def __init__(
        self,
        dialect: str,
        name: str,
        signature: str = "",
        *,
        attrs: Mapping[str, object] | None = None,
        shape: Hook | None = None,
        fold: Hook | None = None,
        symbolic: bool = False,
        measure: Hook | None = None,
        forwards: Callable[[Op], bool] | None = None,
        lower: Hook | None = None,
        effect: Effect = Effect.NONE,
        commutative: bool = False,
        elementwise: bool = False,
        keeps_order: bool = False,
        moves_data: bool = False,
        weights: Weights | None = None,
        kernel: Kernel | None = None,
        spelling: Mapping[str, str] | None = None,
    ) -> None:
        self.dialect = dialect
        self.short_name = name
        self.name = f"{dialect}.{name}"
        operands, _, results = signature.partition("->")
        self.operands = [_parse_operand(text.strip()) for text in operands.split(",") if text.strip()]
        self.data_index = next((index for index, spec in enumerate(self.operands) if spec.is_data), 0)
        self.result_dtypes = [text.strip() for text in (results or "T").split(",")]
        self.attrs = attrs or {}
        self.shape = shape and _Bound(shape, _MISFITS)
        self.fold = fold and _Bound(fold)
        self.symbolic = symbolic
        self.measure = measure and _Bound(measure, _MISFITS)
        self.forwards = forwards
        self.lower = lower and _Bound(lower, _MISFITS)
        self.effect = effect
        self.commutative = commutative
        self.elementwise = elementwise
        self.keeps_order = keeps_order
        self.moves_data = moves_data
        self.weights = weights
        self.kernel = kernel
        # What other runtimes have of the kernel. A family file sets them with `on_micro` and `on_2_14`.
        self.on_micro: Subset | None = None
        self.on_2_14 = Subset()
        self.sharing: Sharing | None = None  # `in_place` sets it
        self.spelling = spelling or {}

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: Pattern, **attrs: object) -> OpPattern:
        """A pattern that matches this op."""
        from .patterns import OpPattern  # patterns stand on the graph, which stands on records

        return OpPattern(self, operands, attrs)

    def operand_specs(self, count: int) -> Sequence[Operand]:
        """The declaration behind each of `count` operands; fewer if the signature does not take that many."""
        for index, spec in enumerate(self.operands):
            if spec.is_variadic:
                return [*self.operands[:index], *[spec] * (count - len(self.operands) + 1), *self.operands[index + 1 :]]
        return self.operands[:count]


def _parse_operand(text: str) -> Operand:
    name, _, dtype = text.partition(": ")
    return Operand(name.rstrip(".?"), DTYPES.get(dtype), not dtype, name.endswith("..."), name.endswith("?"))


class _Bound:
    """A record's function, called with the attributes that it names. Any of `misfits` from it refuses the op."""

    __slots__ = ("function", "misfits", "names", "wants_op")

    def __init__(self, function: Hook, misfits: tuple[type[Exception], ...] = ()) -> None:
        code = getattr(function, "__code__", None)  # a numpy function has none, and takes no attributes
        self.function = function
        self.misfits = misfits
        self.names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount] if code else ()
        self.wants_op = "op" in self.names

    @property
    def required(self) -> list[str]:
        """The attributes that it cannot do without."""
        defaults = getattr(self.function, "__kwdefaults__", None) or ()
        return [name for name in self.names if name != "op" and name not in defaults]

    def __call__(self, op: Op, *arguments: object) -> Any:
        try:
            if not self.names:
                return self.function(*arguments)
            attrs = op.attrs
            keywords = {name: attrs[name] for name in self.names if name in attrs}
            if self.wants_op:
                keywords["op"] = op
            return self.function(*arguments, **keywords)
        except self.misfits as failure:
            raise Malformed(failure) from failure


class Dialect:
    """A namespace of records: `tfl.add` is the record that `tfl.define("add", ...)` made."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.records: dict[str, OpDef] = {}

    def __getattr__(self, name: str) -> OpDef:
        try:
            return self.records[name]
        except KeyError:
            raise AttributeError(f"there is no op {self.name}.{name}") from None

    def define(self, name: str, signature: str = "", **facts: Any) -> OpDef:
        assert name not in self.records, f"{self.name}.{name} is defined twice"
        record = self.records[name] = OpDef(self.name, name, signature, **facts)
        return record

    def lowering(self, *names: str, **facts: Any) -> Callable[[_Function], _Function]:
        """Define the ops `names`, with the decorated function as their lowering."""

        def define(lower: _Function) -> _Function:
            for name in names:
                self.define(name, lower=lower, **facts)
            return lower

        return define

    def opaque(self, name: str, effect: Effect = Effect.UNKNOWN) -> OpDef:
        """A record for an op that we know nothing about. It can be carried, printed and reported."""
        return OpDef(self.name, name, effect=effect)


tf = Dialect("tf")
tfl = Dialect("tfl")

YIELD = OpDef("func", "return", "values...", effect=Effect.UNKNOWN)
"""Ends every block. MLIR spells it func.return, tf.Yield or tfl.yield, by what holds the block."""

VARIABLE = OpDef("tfl", "pseudo_variable", "-> ?", effect=Effect.RANDOM, kernel=Kernel("", frozenset(DTYPES.values())))
"""Stands for a variable tensor: zeros when the model is loaded, then whatever the kernel that takes it leaves there.
It is no constant, and no two are equal. A file holds the tensor alone."""
