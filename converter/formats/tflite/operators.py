"""Operators: their codes, versions and options, all taken from the ops' records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ....schemas import tflite as schema
from ...errors import InternalError
from ...ir import Op
from ..kernels import absent_operands, custom_call, options_of
from .tables import Tables
from .tensors import ABSENT

_LAST_BYTE_CODE = 127  # later builtins do not fit the field that the first runtimes read


class _Code(NamedTuple):
    builtin: str
    version: int = 1
    custom_code: str | None = None


class Operators:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._codes: dict[_Code, int] = {}

    def add(self, op: Op, inputs: list[int], outputs: list[int], subgraphs: Sequence[int] = ()) -> int:
        """Build the Operator table, given the indices of its tensors and of the subgraphs for its regions."""
        kernel = op.definition.kernel
        if kernel is None:
            raise InternalError(f"{op.name} of node '{op.location}' has no TFLite kernel")
        inputs = inputs + [ABSENT] * absent_operands(op)
        custom_code, options = None, {}
        if custom := custom_call(op):
            custom_code, options["custom_options"] = custom
        elif kernel.options:
            known = options_of(op)
            values = {name: known.get(name) for name in schema.fields(kernel.options)}
            if subgraphs:
                roles = [name for name in values if name.endswith("_subgraph_index")]
                values.update(zip(roles, subgraphs, strict=True))
            options = self._options(kernel.options, values)
        code = _Code(kernel.builtin, kernel.version(op) if kernel.version else 1, custom_code)
        return self._operator(code, inputs, outputs, options)

    def add_call_once(self, subgraph: int) -> int:
        options = self._options("CallOnceOptions", {"init_subgraph_index": subgraph})
        return self._operator(_Code("CALL_ONCE"), [], [], options)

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

    def _operator(self, code: _Code, inputs: list[int], outputs: list[int], options: Mapping[str, Any]) -> int:
        index = self._codes.setdefault(code, len(self._codes))
        return self._tables.add("Operator", {"opcode_index": index, "inputs": inputs, "outputs": outputs, **options})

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
