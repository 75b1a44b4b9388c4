"""What a pass of your own needs. Load its file with `--load-pass`, or name it in the entry-point group `tflc.passes`.

from tflc.rewriting import register, rewrite, rule, tfl, var

@rule(tfl.log(tfl.exp(var("x"))))
def cancel(b, x):
    return x

@register("cancel-log-exp")
def cancel_log_exp(module):
    rewrite(module, [cancel])
"""

from .converter.errors import ModelError, Unsupported
from .converter.ir import (
    ANY,
    Block,
    Builder,
    Constant,
    Function,
    Module,
    Op,
    Replacement,
    Rewriter,
    TensorType,
    Value,
    const,
    ints,
    rewrite,
    rule,
    rule_on,
    scalar,
    tf,
    tfl,
    var,
)
from .converter.ir.types import DTYPES
from .passes.context import Context
from .passes.registry import Option, register

__all__ = [
    "ANY", "DTYPES", "Block", "Builder", "Constant", "Context", "Function", "ModelError", "Module", "Op", "Option",
    "Replacement", "Rewriter", "TensorType", "Unsupported", "Value", "const", "ints", "register", "rewrite", "rule",
    "rule_on", "scalar", "tf", "tfl", "var",
]  # fmt: skip
