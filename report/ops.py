"""The reference of ops: what `tflc ops` prints, and docs/ops.md.

Kernels' limits are facts in the records. What a lowering emits and when it refuses are read from its source, so that
no second account of them can go stale.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from types import FunctionType
from typing import NamedTuple

import click

from ..converter import ops
from ..converter.errors import UsageError
from ..converter.formats.tensorflow.control_flow import PRIMITIVES
from ..converter.formats.tensorflow.nodes import CURRENT_OPS, PLACEHOLDERS, REFERENCE_VARIABLES
from ..converter.ir import Kernel, OpDef, tf, tfl
from ..converter.ir.records import Subset
from ..converter.ir.types import DTYPES
from ..converter.targets import MICRO, Target

_READ_AS = {
    "Const": "a constant",
    **dict.fromkeys(PLACEHOLDERS, "an input"),
    **dict.fromkeys(REFERENCE_VARIABLES, "a constant or a variable"),
    **dict.fromkeys(PRIMITIVES, "part of an IF or a WHILE"),
    **{old: f"the same as {current}" for old, current in CURRENT_OPS.items()},
}
_MUST_BE_KNOWN = {
    "known_int": "its {} must be constant",
    "known_ints": "its {} must be constant",
    "static": "{} must be known",
}
_PLUMBING = {f"{ops.__name__}.{name}" for name in ("common", "sizes", "terms")}
_MOST_BUILTINS_SHOWN = 4


class Table(NamedTuple):
    title: str
    introduction: str
    columns: tuple[str, str, str]
    rows: list[tuple[str, str, str]]


def tables(patterns: Sequence[str], can_fit_rank: Callable[[OpDef], bool]) -> list[Table]:
    """The rows whose names match any of the patterns, or all."""
    sources = {name: (name, text, "") for name, text in _READ_AS.items()}
    sources |= {name: _source_row(record) for name, record in tf.records.items() if record.lower or name not in sources}
    builtins = [_builtin_row(record, can_fit_rank(record)) for record in tfl.records.values() if record.kernel]

    def matching(rows: Sequence[tuple[str, str, str]], patterns: Sequence[str]) -> list[tuple[str, str, str]]:
        return sorted(row for row in rows if any(fnmatchcase(row[0].lower(), each.lower()) for each in patterns))

    for pattern in patterns:
        if not matching([*sources.values(), *builtins], [pattern]):
            raise UsageError(f"no op that converts is called {pattern!r}; `tflc ops` lists them")
    return [
        Table(
            "TensorFlow ops",
            "Each op with the builtins that it may become, apart from reshapes and the arithmetic on sizes. The "
            "conditions are those on which some form of the op is refused.",
            ("Op", "Becomes", "Conditions"),
            matching(list(sources.values()), patterns or "*"),
        ),
        Table(
            "Builtins",
            "What LiteRT's kernels take unquantized, with XNNPACK and without.",
            ("Builtin", "Dtypes", "Highest rank"),
            matching(builtins, patterns or "*"),
        ),
        Table(
            "Builtins on TFLite Micro",
            "What `--target micro` writes. Any other builtin is [rewritten or refused](targets.md).",
            ("Builtin", "Dtypes", "Limits"),
            matching(_target_rows(MICRO), patterns or "*"),
        ),
        Table(
            "Builtins on TensorFlow Lite 2.14",
            "Where `--runtime-version 2.14` keeps to less than LiteRT takes, apart from operator versions.",
            ("Builtin", "Dtypes", "Limits"),
            matching(_target_rows(Target(release=(2, 14))), patterns or "*"),
        ),
    ]


def _builtin_name(record: OpDef) -> str:
    assert record.kernel is not None
    return record.kernel.custom_code or record.kernel.builtin


def _dtype_names(kernel: Kernel) -> str:
    names = [name for name, dtype in DTYPES.items() if dtype in kernel.dtypes]
    return "any" if len(names) == len(DTYPES) else ", ".join(names) or "quantized only"


def _target_rows(target: Target) -> list[tuple[str, str, str]]:
    rows = []
    for record in tfl.records.values():
        kernel, subset = target.kernel(record), target.subset(record)
        if kernel is None or subset is None or (subset == Subset() and not target.is_micro):
            continue
        limits = [f"rank {kernel.max_rank}"] * bool(kernel.max_rank)
        if record.kernel and kernel.integer != record.kernel.integer:
            limits.append(f"quantized to {kernel.integer.bits[0]} bits only" if kernel.integer else "not quantized")
        limits += [f"constant {name}" for name in subset.constants] + [f"no {flag}" for flag in subset.faulty]
        rows.append((_builtin_name(record), _dtype_names(kernel), ", ".join(limits)))
    return rows


def _builtin_row(record: OpDef, fits_any_rank: bool) -> tuple[str, str, str]:
    assert record.kernel is not None
    names, limit = _dtype_names(record.kernel), record.kernel.max_rank
    return _builtin_name(record), names, "" if limit is None else f"{limit}{', rewritten above' * fits_any_rank}"


def _source_row(record: OpDef) -> tuple[str, str, str]:
    lowering = record.lower and record.lower.function
    if lowering is None or (isinstance(lowering, FunctionType) and _only_raises(lowering)):
        return record.short_name, "rewritten by a pass", ""
    steps = list(_steps_of(lowering))
    named = [each for _, each in steps]
    builtins = {_builtin_name(each) for each in named if isinstance(each, OpDef) and each.kernel}
    builtins = builtins - {"RESHAPE", "SHAPE"} or builtins
    # Operators on Terms, methods, and records that are passed around all build ops without naming them.
    is_traceable = isinstance(lowering, FunctionType) and not any(_hides_builtins(*step) for step in steps)
    if not is_traceable or len(builtins) > _MOST_BUILTINS_SHOWN or (not builtins and any(map(_is_ours, named))):
        builtins = {"several builtins"}
    steps += _steps_of(record.shape and record.shape.function)
    conditions = dict.fromkeys(filter(None, (_condition(node) for node, _ in steps)))
    return record.short_name, ", ".join(sorted(builtins)) or "no op", "; ".join(conditions)


def _steps_of(start: object) -> Iterator[tuple[ast.AST, object]]:
    """The syntax of a function and of the helpers that it calls, each node with what it names."""
    functions = [start]
    for function in functions:  # it grows
        if isinstance(function, FunctionType):
            variables = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
            for node in (node for statement in _body_of(function) for node in ast.walk(statement)):
                named = _named_by(node, variables)
                yield node, named
                if _is_ours(named) and named.__module__ not in _PLUMBING and named not in functions:
                    functions.append(named)


def _is_ours(named: object) -> bool:
    return isinstance(named, FunctionType | type) and named.__module__.startswith(ops.__name__)


def _hides_builtins(node: ast.AST, named: object) -> bool:
    is_creation = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "create"
    return named is None if is_creation else isinstance(named, partial) or (isinstance(named, type) and _is_ours(named))


def _only_raises(function: FunctionType) -> bool:
    return all(isinstance(statement, ast.Raise | ast.Expr) for statement in _body_of(function))


def _named_by(node: ast.AST, variables: dict[str, object]) -> object:
    match node:
        case ast.Name(id=name):
            return variables.get(name)
        case ast.Attribute(value=ast.Name(id="b" | "tfl"), attr=name):
            return tfl.records.get(name)
        case ast.Call(func=ast.Attribute(attr="create"), args=[record, *_]):
            return _named_by(record, variables)
    return None


def _condition(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id="Unsupported"), args=[ast.Constant(value=str(reason))]):
            return reason.partition(";")[0]
        case ast.Call(func=ast.Name(id=name), args=[_, ast.Constant(value=str(what))]) if name in _MUST_BE_KNOWN:
            return _MUST_BE_KNOWN[name].format(what)
    return None


def _body_of(function: FunctionType) -> Sequence[ast.AST]:
    code = function.__code__
    definition = _definitions(code.co_filename)[code.co_name, code.co_firstlineno]
    return definition.body if isinstance(definition, ast.FunctionDef) else [definition.body]


@cache
def _definitions(path: str) -> dict[tuple[str, int], ast.FunctionDef | ast.Lambda]:
    """A file's functions, by the name and the first line that their code objects give."""
    with open(path, "rb") as file:
        nodes = list(ast.walk(ast.parse(file.read())))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    return {
        **{("<lambda>", node.lineno): node for node in nodes if isinstance(node, ast.Lambda)},
        **{(node.name, [*node.decorator_list, node][0].lineno): node for node in functions},
    }


def as_text(found: Sequence[Table]) -> str:
    formatter = click.HelpFormatter(max_width=120)
    for table in found:
        if table.rows:
            with formatter.section(f"{table.title} ({len(table.rows)})"):
                label = table.columns[2].lower()
                rows = [(name, f"{what} ({label}: {limits})" if limits else what) for name, what, limits in table.rows]
                formatter.write_dl(rows, col_max=40)
    return formatter.getvalue()


_PAGE = """\
# Ops

`tflc ops` prints these tables, and `tflc ops 'Conv*'` a part of them. To update this page, run
`tflc ops --markdown > docs/ops.md`.

## Dtypes and ranks

Where an op is beyond its builtin's limits, the pass `fit-kernels` rewrites it exactly, or the model is refused.

| Beyond the limits | What happens |
|---|---|
| A higher rank | Axes are merged, or the op is split into steps. Sizes may be unknown. |
| bool, and small or unsigned integers | They are widened, and narrowed again with TensorFlow's wrap-around. |
| int32 or int64 | Division, powers, matrix products and the like are built from other builtins, and keep every bit. |
| uint64 | Arithmetic is refused. |
| float16, bfloat16 | The model computes in float32. Weights stay at two bytes, and inputs and outputs keep their dtypes. A cast to half keeps its rounding where another cast, a comparison or a rounding op reads it. |
| float64, complex128 | Refused without `--float64-as-float32`, which computes in single precision and keeps the dtypes of inputs and outputs. Constants need no flag, nor does a quotient of integers that is cast to int32, int64 or float32, nor the margin of a central crop. |
| Empty tensors | Those of static shape become constants. Where a mask or a suppression of boxes may select nothing, convolutions, pools, matrix products and softmax get one row of padding. They can still fail in LiteRT if the caller passes an empty input. |

An int32 power that overflows does not wrap around.
"""  # noqa: E501


def as_markdown(found: Sequence[Table]) -> str:
    sections = [_PAGE]
    for title, introduction, columns, rows in found:
        lines = [
            f"| {' | '.join(row)} |" for row in (columns, ("---",) * 3, *((f"`{row[0]}`", *row[1:]) for row in rows))
        ]
        sections.append("\n".join([f"## {title} ({len(rows)})", "", introduction, "", *lines, ""]))
    return "\n".join(sections)
