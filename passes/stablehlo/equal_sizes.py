"""An export with shapes ("b, t", "b, t") takes b and t from its first input, and asserts that the second has them."""

from __future__ import annotations

from ...converter.ir import UNKNOWN, Op, Value, tfl


class EqualSizes:
    """Gives sizes that are asserted to be equal one symbol, so that a lowering can tell a whole axis from a part."""

    def __init__(self) -> None:
        self._measured: dict[Value, None] = {}

    def learn_from(self, op: Op) -> None:
        """`op` is about to be lowered, and its operands have been."""
        if op.name == "stablehlo.get_dimension_size":
            self._measured.update(dict.fromkeys(op.operands))
        elif op.attrs.get("call_target_name") == "shape_assertion" and op.operands:
            self._equate(op)

    def _equate(self, assertion: Op) -> None:
        test = assertion.operands[0].op
        if test is None or test.definition is not tfl.equal or test.result.type.shape != ():
            return
        actual, expected = ((size.dims() or [UNKNOWN])[0] for size in test.operands)
        # An assertion in a branch says nothing of what is outside it.
        tensors = [x for x in self._measured if x.home is assertion.block and x.type.shape]
        if isinstance(actual, int) or isinstance(expected, int) or not any(expected in x.shape for x in tensors):
            return
        for x in tensors:
            x.type = x.type._replace(shape=tuple(expected if dim == actual else dim for dim in x.shape))
