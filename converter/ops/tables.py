"""Hash tables. The pass `freeze-tables` leaves only those that LiteRT's kernels take, each with a `table_id`."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Unsupported
from ..ir import Builder, DType, Effect, Kernel, Shape, Value, tf, tfl
from ..ir.types import INT64, STRING
from .state import HANDLES, no_results

_NOT_CONSTANT = "its table must be filled with constants when the model is loaded, and never change"


def _found_shape(table: Value, keys: Value, default: Value) -> Shape | None:
    declaration = table.op
    element = declaration.attrs["value_shape"].dims if declaration and "value_shape" in declaration.attrs else ()
    return None if keys.type.shape is None or element is None else (*keys.shape, *element)


HASHTABLE = tfl.define(
    "hashtable", "-> resource", shape=lambda: (1,), kernel=Kernel("HASHTABLE", HANDLES, "HashtableOptions")
)
tfl.define(
    "hashtable_find",
    "table: resource, keys: any, default",
    shape=_found_shape,
    effect=Effect.READ,
    kernel=Kernel("HASHTABLE_FIND", frozenset([INT64, STRING]), "HashtableFindOptions"),
)
HASHTABLE_IMPORT = tfl.define(
    "hashtable_import",
    "table: resource, keys: any, values",
    shape=no_results,
    effect=Effect.WRITE,
    kernel=Kernel("HASHTABLE_IMPORT", frozenset([INT64, STRING]), "HashtableImportOptions"),
)


def _table(b: Builder, *, key_dtype: DType, value_dtype: DType, table_id: int | None = None) -> Value:
    if table_id is None:
        raise Unsupported(_NOT_CONSTANT)
    return b.hashtable(table_id=table_id, key_dtype=key_dtype, value_dtype=value_dtype)


def _frozen(table: Value) -> Value:
    if table.op is None or table.op.definition is not HASHTABLE:
        raise Unsupported(_NOT_CONSTANT)
    return table


def _find(b: Builder, table: Value, keys: Value, default: Value) -> Value:
    return b.hashtable_find(_frozen(table), keys, default)


def _import(b: Builder, table: Value, keys: Value, values: Value) -> Sequence[Value]:
    return b.create(HASHTABLE_IMPORT, _frozen(table), keys, values)


# TensorFlow's handle is a scalar and LiteRT's a vector, so the shape is left open.
TABLES = [
    tf.define(name, shape=lambda: None, lower=_table)
    for name in ("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
]
STATIC_TABLE = TABLES[0]
FIND = tf.define("LookupTableFindV2", shape=_found_shape, lower=_find, effect=Effect.READ)
SIZE = tf.define("LookupTableSizeV2", shape=lambda table: (), effect=Effect.READ)
IMPORT = tf.define("LookupTableImportV2", shape=no_results, lower=_import, effect=Effect.WRITE)
INITIALIZE = tf.define("InitializeTableV2", effect=Effect.WRITE)
INITIALIZE_FROM_FILE = tf.define("InitializeTableFromTextFileV2", effect=Effect.WRITE)
