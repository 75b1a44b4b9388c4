"""Tables: each lookup in a table of constants becomes one that LiteRT can do."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from ...converter.errors import ModelError
from ...converter.ir import Array, Builder, Constant, Module, Op, Rewriter, Value
from ...converter.ir.rewriter import RuleIndex
from ...converter.ir.types import INT32, INT64, RESOURCE, STRING
from ...converter.ops.common import build_tf
from ...converter.ops.tables import FIND, IMPORT, INITIALIZE, INITIALIZE_FROM_FILE, SIZE, STATIC_TABLE, TABLES
from ...converter.ops.tf_terms import Term
from ..legalize.evaluation import Evaluator
from ..registry import register
from ..upstream.structure import to_model
from .variables import at_start_up

_FIRST_TABLE_ID = 1 << 24  # LiteRT numbers variables from 0, in the same space


class _Contents(NamedTuple):
    keys: Array  # sorted and distinct
    values: Array


@register("freeze-tables")
def freeze_tables(module: Module) -> None:
    """Read each table's contents. Strings go into LiteRT's hash tables, and numbers are searched in constants."""
    to_model(module)
    tables: dict[str, list[Op]] = {}
    for op in module.walk():
        if op.definition in TABLES:
            tables.setdefault(op.attrs["shared_name"], []).append(op)
    initializers = [function for function in module.functions.values() if function.is_initializer]
    start_up = {op: position for function in initializers for position, op in enumerate(function.body.ops())}
    for table_id, declarations in enumerate(tables.values(), _FIRST_TABLE_ID):
        users = [user for declaration in declarations for user in declaration.result.users]
        readers = [user for user in users if user.definition in (FIND, SIZE)]
        fillers = [user for user in users if user.definition in (IMPORT, INITIALIZE, INITIALIZE_FROM_FILE)]
        if len(readers) + len(fillers) != len(users):
            continue
        at_load = sorted((filler for filler in fillers if filler in start_up), key=start_up.__getitem__)
        if declarations[0].definition is STATIC_TABLE:  # its first filling holds, and a request may be what does it
            deciding = at_load[:1] or list({filler.location: filler for filler in fillers}.values())
        else:  # each import replaces what was there
            deciding = at_load[-1:] if len(at_load) == len(fillers) else None
        if deciding is None or len(deciding) > 1:
            continue
        if readers:
            contents = _contents(module, declarations[0], *deciding)
            if contents is None:
                continue
            _Table(module, declarations[0], table_id, contents).replace(readers)
        for op in (*fillers, *declarations):
            op.erase()
    for function in initializers:
        Rewriter(function.body, RuleIndex(())).run()
        if function.body.first is function.body.last:
            del module.functions[function.name]


def _contents(module: Module, table: Op, filler: Op | None = None) -> _Contents | None:
    """None unless all is constant."""
    if filler is None:
        raise ModelError(
            f"nothing fills the table {table.location!r} when the model is loaded; export the model with the table's "
            "initializer, or give the checkpoint that holds it"
        )
    if any(operand.constant is None for operand in filler.operands[1:]):
        _fold(filler)
    arrays = [array for operand in filler.operands[1:] if (array := operand.array()) is not None]
    if len(arrays) != len(filler.operands) - 1:
        return None
    if filler.definition is INITIALIZE_FROM_FILE:
        from ...converter.formats.tensorflow.vocabulary import read_vocabulary

        file = module.assets.get(name := arrays[0].item())
        if file is None:
            raise ModelError(
                f"node {filler.location!r} fills a table from the file {os.fsdecode(name)!r}, which did not come with "
                "the model; put it in a folder `assets` beside the model"
            )
        arrays = read_vocabulary(file, filler.attrs, table.attrs["key_dtype"], table.attrs["value_dtype"])
    elif [x.dtype for x in filler.operands[1:]] != [table.attrs["key_dtype"], table.attrs["value_dtype"]]:
        raise ModelError(f"node {filler.location!r} fills a table with other types than it holds; export it again")
    keys, values = arrays
    if values.shape[: keys.ndim] != keys.shape:
        raise ModelError(f"node {filler.location!r} fills a table with {keys.size} keys and {values.size} values")
    keys, values = keys.ravel(), values.reshape(keys.size, *values.shape[keys.ndim :])
    distinct, first, repeats = np.unique(keys, return_index=True, return_inverse=True)
    if len(distinct) < len(keys) and (conflicts := np.nonzero(values != values[first[repeats]])[0]).size:
        key = keys[conflicts].tolist()[0]
        raise ModelError(f"node {filler.location!r} gives the key {key!r} two values, which TensorFlow refuses too")
    return _Contents(distinct, values[first])


def _fold(filler: Op) -> None:
    block = filler.block
    assert block is not None
    with Evaluator() as evaluator:
        rule = evaluator.rule(block.walk(), filler.operands[1:], {})
        Rewriter(block, RuleIndex([rule])).run()


class _Table:
    def __init__(self, module: Module, declaration: Op, table_id: int, contents: _Contents) -> None:
        self._module = module
        self._name: str = declaration.attrs["shared_name"]
        self._id = table_id
        self._filled: set[int] = set()
        self._keys, self._values = contents
        self._constants = Constant.of(self._keys), Constant.of(self._values)

    def replace(self, readers: list[Op]) -> None:
        for reader in readers:
            if reader.block is None:  # folding the initializer found it unused
                continue
            b = Builder.in_front_of(reader)
            if reader.definition is SIZE:
                result = b.constant(len(self._keys), INT64)
            else:
                result = self._find(*[Term(b, operand) for operand in reader.operands[1:]]).value
            for user, _ in reader.result.uses:
                user.stale = True
            reader.result.replace_uses(result)
            reader.erase()

    def _find(self, keys: Term, default: Term) -> Term:
        element = self._values.shape[1:]
        if not len(self._keys):
            shape = keys.shape().apply("ConcatV2", keys.literal(element, INT32), 0)
            return default.apply("BroadcastTo", shape)
        stored_keys, values = map(keys.literal, self._constants)
        types = keys.value.dtype, default.value.dtype
        if not element and default.value.type.shape == () and STRING in types and INT64 in types:
            return self._hashed(keys, values, default, self._id)
        if keys.value.dtype is STRING:
            # A table of positions. It has its own id, since another lookup may use the table of values.
            numbers = keys.literal(np.arange(len(self._keys)), INT64)
            position = self._hashed(keys, numbers, numbers.like(-1), self._id + _FIRST_TABLE_ID)
            is_found, position = position >= 0, position.maximum(0)
        else:
            position = self._search(keys, stored_keys)
            is_found = stored_keys.gather(position).equals(keys)
        if default.value.dtype is STRING and default.value.type.shape == element:  # LiteRT cannot select strings
            values = values.apply("ConcatV2", default.apply("ExpandDims", 0), 0)
            return values.gather(is_found.select(position, len(self._keys)))
        for _ in element:
            is_found = is_found.apply("ExpandDims", -1)
        return is_found.select(values.gather(position), default)

    def _hashed(self, keys: Term, values: Term, default: Term, table_id: int) -> Term:
        """A lookup in one of LiteRT's tables, which is filled when it is first needed."""

        def handle(b: Builder) -> Value:
            dtypes = {"key_dtype": keys.value.dtype, "value_dtype": values.value.dtype}
            return build_tf(b, "HashTableV2", [], RESOURCE, shared_name=self._name, table_id=table_id, **dtypes)

        if table_id not in self._filled:
            self._filled.add(table_id)
            b = at_start_up(self._module, self._name)
            operands = [handle(b), Value.of(self._constants[0], f"{self._name}/keys"), values.value.stand_in()]
            b.insert(Op(IMPORT, operands, (), {}, self._name))
        return Term(keys.b, handle(keys.b)).apply("LookupTableFindV2", keys, default, dtype=default.value.dtype)

    def _search(self, keys: Term, stored: Term) -> Term:
        """Where each key is, if it is there at all."""
        count, low, high = len(self._keys), int(self._keys[0]), int(self._keys[-1])
        if high - low == count - 1:
            return keys.maximum(low).minimum(high) - low
        position = keys.literal(0, INT32)
        while count > 1:  # a binary search, in which every key takes the same number of steps
            probe = position + count // 2
            position = (keys >= stored.gather(probe)).select(probe, position)
            count -= count // 2
        return position
