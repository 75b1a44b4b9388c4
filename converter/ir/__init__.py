"""The intermediate representation. It knows how ops are described, and no particular op."""

from .builder import Builder
from .constants import Constant
from .dims import UNKNOWN, Dim, Shape, Symbolic
from .graph import Attributes, Block, Function, Module, Op, ShapeAttr, Signature, SymbolRef, Value
from .patterns import ANY, Replacement, Rule, const, ints, rule, rule_on, scalar, var
from .records import VARIABLE, YIELD, Effect, Kernel, OpDef, Weights, tf, tfl
from .rewriter import Rewriter, rewrite
from .types import Array, DType, Quantization, TensorType, tensor_type

__all__ = [
    "ANY", "UNKNOWN", "VARIABLE", "YIELD", "Array", "Attributes", "Block", "Builder", "Constant", "DType", "Dim",
    "Effect",
    "Function", "Kernel", "Module", "Op", "OpDef", "Quantization", "Replacement", "Rewriter", "Rule", "Shape",
    "ShapeAttr", "Signature", "SymbolRef", "Symbolic", "TensorType", "Value", "Weights", "const", "ints", "rewrite",
    "rule", "rule_on", "scalar", "tensor_type", "tf", "tfl", "var",
]  # fmt: skip
