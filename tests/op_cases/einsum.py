import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from . import case, floats, integers

SIZES = {"a": 2, "b": 3, "c": 4, "d": 5, "e": 2, "f": 1}


def einsum(equation, *shapes):
    shapes = shapes or [[SIZES[label] for label in term] for term in equation.split("->")[0].split(",")]
    inputs = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    return case("Einsum", lambda *operands: tf.raw_ops.Einsum(inputs=operands, equation=equation), *inputs, atol=1e-4)


EQUATIONS = """
    ab,bc->ac abc,cde->abde abcd,cde->abe aecd,abcd->acbe acbe,aecd->abcd ba,cb->ca a,a-> ab,b->a a,b->ba ab,ba->ab
    abc,ad->b ,ab->ba aab,bcc->ca ab,bc->aca abc->cab abc->b aa-> aba->ab aaa->a a->aa abf,fbc->ca
"""

CASES = [
    *map(einsum, EQUATIONS.split()),
    einsum("...ab,...bc->...ac", (2, 1, 3, 4), (5, 4, 2)),
    einsum("a...b,b...->...a", (3, 1, 2, 4), (4, 5, 1)),
    einsum("...a,ab->...b", (2, 3, 2, 2, 4), (4, 5)),
    einsum("...a,...a->...", (1, 4), (2, 3, 4)),
    case("Einsum", lambda x: tf.einsum("abc,cde->abde", x, floats(4, 2, 3)), floats(2, 3, 4), unknown=[0, 1]),
    case("Einsum", lambda x: tf.einsum("dc,abc->adb", floats(5, 4), x), floats(2, 3, 4), unknown=[0, 1]),
    case("Einsum", lambda x, y: tf.einsum("ab,b->ba", x, y), integers(2, 3), integers(3)),
    case(
        "XlaEinsum",
        tf.function(lambda x, y: gen_xla_ops.xla_einsum(x, y, "ab,cb->ac"), jit_compile=True),
        floats(2, 3),
        floats(4, 3),
    ),
]
