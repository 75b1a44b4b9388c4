"""StableHLO's portable bytecode. jaxlib upgrades it to today's ops and prints them, and our parser reads that."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ModelError
from ...ir import Constant, Module
from ...ir.constants import EAGER_ELEMENTS
from .reader import parse_mlir

MAGIC = b"ML\xefR"

_VIEWABLE = frozenset(["f16", "f32", "f64", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64"])


def parse_bytecode(data: bytes, owner: str) -> Module:
    """`owner` is what holds the bytecode, as messages name it."""
    try:
        from jaxlib.mlir import ir
        from jaxlib.mlir.dialects import chlo, sdy, stablehlo
    except ImportError:
        raise ModelError(
            f"{owner} holds StableHLO bytecode, which takes jaxlib to read; run: pip install 'tflc[stablehlo]'"
        ) from None
    with ir.Context() as context:
        context.enable_multithreading(False)
        context.allow_unregistered_dialects = True
        for dialect in (stablehlo, chlo, sdy):
            dialect.register_dialect(context)
        faults: list[str] = []
        context.attach_diagnostic_handler(lambda diagnostic: faults.append(diagnostic.message) or True)
        try:
            module = stablehlo.deserialize_portable_artifact(context, data)
        except (ValueError, RuntimeError):
            cause = faults[0].splitlines()[0][:200] if faults else "no cause is given"
            raise ModelError(
                f"the StableHLO of {owner} is damaged, or newer than the installed jaxlib ({cause!r}); "
                "export it again, or upgrade jaxlib"
            ) from None
        constants = _set_weights_aside(ir, module)
        text: Any = module.operation.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)
    return parse_mlir(text, "stablehlo", constants=constants)


def _set_weights_aside(ir: Any, module: Any) -> dict[str, Constant]:
    """Large constants stay in jaxlib's memory, and the text only names them."""
    constants: dict[str, Constant] = {}

    def visit(op: Any) -> Any:
        # The type is asked first, as jaxlib fails on merely handing out a complex value.
        is_real = op.name == "stablehlo.constant" and not isinstance(op.result.type.element_type, ir.ComplexType)
        value: Any = op.attributes["value"] if is_real else None
        is_large = isinstance(value, ir.DenseElementsAttr) and len(value) > EAGER_ELEMENTS and not value.is_splat
        if is_large and str(value.type.element_type) in _VIEWABLE:
            name = f"weights{len(constants)}"
            constants[name] = Constant.of(np.asarray(memoryview(value)))
            op.attributes["value"] = ir.Attribute.parse(f"dense_resource<{name}> : {value.type}")
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return constants
