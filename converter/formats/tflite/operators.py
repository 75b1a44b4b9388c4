"""Operators: their codes, versions and options, all taken from the ops' records."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ....schemas import tflite as schema
from ...errors import InternalError, ModelError
from ...ir import Op, SymbolRef
from ...ops.carried import OPERATOR_FIELDS, VERSION
from ..kernels import absent_operands, custom_call, options_of
from .tables import Tables
from .tensors import ABSENT

_LAST_BYTE_CODE = 127  # later builtins do not fit the field that the first runtimes read


class _Code(NamedTuple):
    builtin: str
    version: int = 1
    custom_code: str | None = None


class Operators:
    def __init__(self, tables: Tables, subgraph_of: Callable[[str], int]) -> None:
        self._tables = tables
        self._subgraph_of = subgraph_of
        self._codes: dict[_Code, int] = {}

    def add(self, op: Op, wiring: Mapping[str, list[int]], subgraphs: Sequence[int] = ()) -> int:
        """Build the Operator table, given the indices of its tensors and of the subgraphs for its regions."""
        kernel = op.definition.kernel
        if kernel is None:
            raise InternalError(f"{op.name} of node '{op.location}' has no TFLite kernel")
        known, custom_code = options_of(op), None
        fields: dict[str, Any] = {**wiring, "inputs": wiring["inputs"] + [ABSENT] * absent_operands(op)}
        if custom := custom_call(op):
            custom_code, fields["custom_options"] = custom
        elif kernel.options:
            values = {name: self._with_indices(known.get(name)) for name in schema.fields(kernel.options)}
            if subgraphs:
                roles = [name for name in values if name.endswith("_subgraph_index")]
                values.update(zip(roles, subgraphs, strict=True))
            try:
                fields |= self._options(kernel.options, values)
            except (TypeError, ValueError, OverflowError) as cause:
                raise ModelError(
                    f"{op.name} of node {op.location!r} has an attribute that TFLite cannot store ({cause}); correct it"
                ) from cause
        if OPERATOR_FIELDS in known:
            fields |= json.loads(known[OPERATOR_FIELDS])
        version = max(kernel.version(op) if kernel.version else 1, known.get(VERSION, 1))
        return self._operator(_Code(kernel.builtin, version, custom_code), fields)

    def add_call_once(self, subgraph: int) -> int:
        options = self._options("CallOnceOptions", {"init_subgraph_index": subgraph})
        return self._operator(_Code("CALL_ONCE"), {"inputs": [], "outputs": [], **options})

    def add_codes(self) -> list[int]:
        """Build the OperatorCode tables that the operators so far refer to."""
        return [
            self._tables.add(
                "OperatorCode",
                {
                    "builtin_code": code.builtin,
                    "version": code.version,
                    "custom_code": code.custom_code,
                    "deprecated_builtin_code": min(schema.BUILTIN_CODES[code.builtin], _LAST_BYTE_CODE),
                },
            )
            for code in self._codes
        ]

    def min_runtime_version(self) -> str:
        releases = [schema.runtime_version(code.builtin, code.version) for code in self._codes]
        return max(filter(None, releases), key=lambda release: tuple(map(int, release.split("."))), default="")

    def _operator(self, code: _Code, fields: Mapping[str, Any]) -> int:
        index = self._codes.setdefault(code, len(self._codes))
        return self._tables.add("Operator", {"opcode_index": index, **fields})

    def _with_indices(self, option: Any) -> Any:
        """An option, with the index of a subgraph for each function that it names."""
        if isinstance(option, SymbolRef):
            return self._subgraph_of(option.name)
        return tuple(map(self._with_indices, option)) if type(option) is tuple else option

    def _options(self, table: str, values: Mapping[str, Any]) -> dict[str, int]:
        union_field, tag = _union_member(table)
        return {union_field: self._tables.add_shared(table, values), f"{union_field}_type": tag}


@cache
def _union_member(table: str) -> tuple[str, int]:
    """The field of Operator that holds such options, and their tag. The first union filled up, so there are two."""
    [found] = [
        (field.name, schema.UNIONS[field.type][table])
        for field in schema.fields("Operator").values()
        if field.kind == "union" and table in schema.UNIONS[field.type]
    ]
    return found
