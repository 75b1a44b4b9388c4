"""What the owner of a refused model can do. A cut is suggested only after it has been seen to convert."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from ...converter.errors import TflcError
from ...converter.formats.tensorflow import InputTensor, Selection, read_model
from ...converter.ir import Function, Module, ShapeAttr, Value
from ...converter.ir.dims import UNKNOWN
from ...converter.ir.inference import infer_block
from ...schemas.tensorflow import op_defs
from ..inline import inline
from ..stablehlo import DIALECTS
from .cuts import Cut, find_cuts
from .report import Refusal

_MAX_ROUNDS = 4  # a cut tells the ranks below it, and that may bring more faults to light


def with_advice(refused: Refusal, model: Path, selection: Selection, convert: Callable[[Module], None]) -> Refusal:
    """`convert` does to a module all that a conversion does, short of writing it."""
    from ...converter.formats.tensorflow.debug_info import python_lines

    faults = refused.faults
    is_tensorflow = model.is_dir() or model.suffix.lower() not in (".mlir", ".tflite")
    if any(fault.is_misfit for fault in faults):
        given = " ".join(_input_flag(each) for each in selection.inputs if each.shape is not None)
        advice = [
            f"The shapes in {given} do not fit this model. Give ones that it was built for."
            if given
            else "TensorFlow could not run it on these shapes either. Check them, or set them with --input-tensor."
        ]
    elif any(fault.op.partition(".")[0] in DIALECTS for fault in faults):  # no flag reaches inside StableHLO
        advice = ["Compute this in another way, or outside the function that is exported, and export it again."]
    else:
        advice = list(_cut_advice(refused, model, selection, convert)) if is_tensorflow else []
        flags = {
            "--allow-flex" if fault.op in op_defs() else "--allow-custom-ops" for fault in faults if not fault.reason
        }
        if flags:
            advice.append(f"Or add {' '.join(sorted(flags))}, for a runtime that links these ops; LiteRT does not.")
    return Refusal(faults, python_lines(model, [fault.node for fault in faults]) if is_tensorflow else None, advice)


def _cut_advice(refused: Refusal, model: Path, given: Selection, convert: Callable[[Module], None]) -> Iterator[str]:
    module = read_model(model, given).module
    inline(module)
    nodes = {fault.node for fault in refused.faults}
    functions = module.entry_points
    spared = [each for each in functions if all(op.location not in nodes for op in each.body.walk())]
    function = next((each for each in functions if each not in spared), functions[0])
    if spared and function not in spared:
        others = given._replace(signatures=[each.signature.key for each in spared if each.signature])
        with contextlib.suppress(TflcError):
            convert(read_model(model, others).module)
            yield f"Other signatures convert as they are: {' '.join(_flags(others._replace(inputs=())))}"
    infer_block(function.body)
    for _ in range(_MAX_ROUNDS):
        known = len(nodes)
        for cut in find_cuts(function.body, nodes):
            try:
                selection = _tried(model, _selection(function, cut, given, len(functions) > 1), cut, convert)
            except Refusal as again:
                nodes.update(fault.node for fault in again.faults)
            except TflcError:
                continue
            else:
                instead = ", in place of the ones given" if given.inputs or given.outputs else ""
                yield f"The rest converts, if your code does their work. Cut them away with these flags{instead}:"
                yield f"  {' '.join(_flags(selection))}"
                return
        if len(nodes) == known:
            break
    yield "Cut these nodes away with --input-tensor NAME=SIZE,SIZE,... below them, or --output-tensor NAME above."


def _selection(function: Function, cut: Cut, given: Selection, has_other_signatures: bool) -> Selection:
    signature, body = function.signature, function.body
    assert signature is not None
    keys = dict(zip(body.arguments, signature.inputs, strict=True))
    shapes = dict(given.inputs)
    inputs = [InputTensor(keys[x], shapes.get(keys[x])) if x in keys else InputTensor(_name(x)) for x in cut.inputs]
    outputs = [key for key, x in zip(signature.outputs, body.results, strict=True) if x in cut.outputs]
    outputs += [_name(x) for x in cut.outputs if x not in body.results]
    signatures = [signature.key] if has_other_signatures else given.signatures
    return given._replace(signatures=signatures, inputs=inputs, outputs=outputs)


def _name(value: Value) -> str:
    assert value.op is not None
    index = value.op.results.index(value)
    return f"{value.op.location}:{index}" if index else value.op.location


def _tried(model: Path, selection: Selection, cut: Cut, convert: Callable[[Module], None]) -> Selection:
    """Convert the cut model, and return the selection with the shape of each input."""
    inputs = [
        each._replace(shape=each.shape or _shape(x)) for each, x in zip(selection.inputs, cut.inputs, strict=True)
    ]
    module = read_model(model, selection._replace(inputs=inputs)).module
    [function] = module.entry_points
    shapes = map(_shape, function.body.arguments)
    selection = selection._replace(inputs=[each._replace(shape=next(shapes)) for each in inputs])
    convert(module)
    return selection


def _shape(value: Value) -> ShapeAttr | None:
    shape = value.type.shape
    return None if shape is None else ShapeAttr(tuple(dim if isinstance(dim, int) else UNKNOWN for dim in shape))


def _flags(selection: Selection) -> list[str]:
    return [
        *[f"--signature {shlex.quote(key)}" for key in selection.signatures],
        *map(_input_flag, selection.inputs),
        *[f"--output-tensor {shlex.quote(name)}" for name in selection.outputs],
    ]


def _input_flag(tensor: InputTensor) -> str:
    dims = tensor.shape.dims if tensor.shape else None
    sizes = ",".join(str(dim) if isinstance(dim, int) else "?" for dim in dims or ())
    return f"--input-tensor {shlex.quote(f'{tensor.name}={sizes}')}"
