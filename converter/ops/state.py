"""Variables."""

from __future__ import annotations

from ..ir import Effect, Shape, Value, tf

VAR_HANDLE_OP = tf.define("VarHandleOp", shape=lambda: ())


def _variable_shape(handle: Value) -> Shape | None:
    declaration = handle.op
    return declaration.attrs["shape"].dims if declaration and declaration.definition is VAR_HANDLE_OP else None


READ_VARIABLE_OP = tf.define("ReadVariableOp", shape=_variable_shape, effect=Effect.READ)
tf.define("AssignVariableOp", effect=Effect.WRITE)

# The pass `freeze-variables` takes these apart into a ReadVariableOp and an op on tensors.
for _name in ("ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp"):
    tf.define(_name, effect=Effect.READ)
