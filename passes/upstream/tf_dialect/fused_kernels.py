"""TensorFlow's own fused kernels. `converter/ops/fused.py` takes them apart again."""

from __future__ import annotations

from ....converter.formats.mlir.syntax import location
from ....converter.ir import Builder, Module, Op, Value, tf
from ....converter.ir.types import BFLOAT16, FLOAT32, FLOAT64
from ....converter.ir.written import Location, Verbatim
from .ops import build, stated_attributes

_DTYPES = {tf.Conv2D: (FLOAT32, FLOAT64), tf.MatMul: (FLOAT32, BFLOAT16)}
_ACTIVATIONS = (tf.Relu, tf.Relu6, tf.Elu)


def fuse_kernels(module: Module) -> None:
    """Not inside regions, whose ops another compiler may take."""
    for function in module.functions.values():
        for op in function.body.ops():
            if op.definition in _DTYPES and (chain := _chain(op)):
                _fuse(module, chain)


def _sole_reader(value: Value) -> Op | None:
    """The one op that uses the value, if it stands in the same block and takes it first."""
    if len(value.uses) != 1:
        return None
    [(user, index)] = value.uses
    return user if index == 0 and user.block is value.home else None


def _chain(product: Op) -> list[Op] | None:
    """The ops that one kernel can do, starting with this one."""
    bias = _sole_reader(product.result)
    if bias is None or bias.definition is not tf.BiasAdd or product.result.dtype not in _DTYPES[product.definition]:
        return None
    activation = _sole_reader(bias.result)
    chain = [product, bias, activation] if activation and activation.definition in _ACTIVATIONS else [product, bias]
    is_on_gpu = "GPU:" in str(product.attrs.get("device", "")).upper()
    if product.definition is tf.MatMul:
        return None if is_on_gpu or product.attrs.get("grad_a") or product.attrs.get("grad_b") else chain
    if product.attrs["data_format"] != bias.attrs["data_format"] or _is_grouped(product):
        return None
    return None if is_on_gpu and chain[-1].definition is not tf.Relu else chain


def _is_grouped(conv: Op) -> bool:
    """The fused kernel refuses groups."""
    image, filter = (operand.type.shape or () for operand in conv.operands)
    if len(image) != 4 or len(filter) != 4:
        return False
    channels = image[1 if conv.attrs["data_format"] == "NCHW" else 3]
    return isinstance(channels, int) and isinstance(filter[2], int) and channels != filter[2]


def _fuse(module: Module, chain: list[Op]) -> None:
    product, bias, last = chain[0], chain[1], chain[-1]
    attrs = {name: value for name, value in stated_attributes(module, product).items() if not name.startswith("grad_")}
    attrs |= {"fused_ops": tuple(op.definition.short_name for op in chain[1:]), "epsilon": 0.0}
    if product.definition is tf.Conv2D:
        sizes = Verbatim("array<i32: 1, 1, 1, 0>")
        attrs |= {"TArgs": (product.result.dtype,), "num_args": 1, "operandSegmentSizes": sizes}
    b = Builder.in_front_of(bias)  # where the bias is known
    places = [text for op in chain if (text := location(op.location))]
    b.location = Location(last.location, f"fused[{', '.join(places)}]" if places else "")
    name, operands = f"_Fused{product.definition.short_name}", [*product.operands, bias.operands[1]]
    last.result.replace_uses(build(module, b, name, operands, [last.result.type], attrs).result)
    for op in reversed(chain):
        op.erase()
