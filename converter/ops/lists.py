"""TensorLists, and the TensorArrays of TF1. The pass `lower-tensor-lists` replaces them by ops on dense tensors."""

from __future__ import annotations

from typing import NoReturn

from ..errors import UnknownRank
from ..ir import Effect, tf


class _NoDenseForm(UnknownRank):
    """Like any unknown rank, this is mostly the doing of another op, and is told only if no other is at fault."""

    def __str__(self) -> str:
        return "a list must be made and used inside the model, and hold tensors of one known rank"


def _refuse(*_: object) -> NoReturn:
    raise _NoDenseForm


# `item` is one element; `stack` has an element at each index of its first axis.
_LIST_SIGNATURES = {
    "EmptyTensorList": "element_shape, max_count",
    "TensorListReserve": "element_shape, count",
    "TensorListFromTensor": "stack, element_shape",
    "TensorListScatter": "stack, indices, element_shape",
    "TensorListScatterV2": "stack, indices, element_shape, count",
    "TensorListSplit": "joined, element_shape, lengths",
    "TensorListSetItem": "list, index, item",
    "TensorListPushBack": "list, item",
    "TensorListScatterIntoExistingList": "list, stack, indices",
    "TensorListResize": "list, count",
    "TensorListPopBack": "list, element_shape",
    "TensorListGetItem": "list, index, element_shape",
    "TensorListGather": "list, indices, element_shape",
    "TensorListStack": "list, element_shape",
    "TensorListConcat": "list",
    "TensorListConcatV2": "list, element_shape, leading_dims",
    "TensorListLength": "list",
    "TensorListElementShape": "list",
}
LIST_OPS = frozenset(tf.define(name, signature, lower=_refuse) for name, signature in _LIST_SIGNATURES.items())

# No two arrays are the same one, which RANDOM says of the op that makes them.
_ARRAY_EFFECTS = {
    "": Effect.RANDOM,
    **dict.fromkeys(["Write", "Scatter", "Split"], Effect.WRITE),
    **dict.fromkeys(["Read", "Gather", "Concat", "Size", "Close"], Effect.READ),
}
ARRAY_VERBS = {
    tf.define(f"TensorArray{verb}{version}", effect=effect, lower=_refuse): verb
    for verb, effect in _ARRAY_EFFECTS.items()
    for version in ("V2", "V3")
}
