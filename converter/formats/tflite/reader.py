"""From a .tflite file to a module of tfl ops."""

from __future__ import annotations

import mmap
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...errors import ModelError, UsageError
from ...ir import Function, Module, Shape, Signature, TensorType, tensor_type
from ...ir.dims import spell
from ...ir.stored import StoredSignature
from ..names import UniqueNames
from ..wrong_files import HEAD_BYTES, refuse_wrong_file
from .contents import Contents
from .decoding import Damage, Table, decode_model, pick
from .importer import Importer
from .metadata import read_metadata
from .output_nodes import restore_output_nodes
from .writer import IDENTIFIER, SCHEMA_VERSION

_KEY_OF_A_FILE_WITH_NONE = "serving_default"


def read_tflite(
    path: Path, keys: Sequence[str] = (), shapes: Mapping[str, Shape | None] | None = None
) -> tuple[Module, list[str]]:
    """The module, and notes for the user. Large constants are loaded later, on demand.

    `keys` chooses among the signatures. `shapes` fixes those of inputs, by their names in a signature or as tensors.
    """
    try:
        if path.exists() and not path.is_file():
            raise ModelError(f"{str(path)!r} is not a regular file; save the model to one first")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            if head[4:8] != IDENTIFIER:
                refuse_wrong_file(path, head)
                raise ModelError(f"{str(path)!r} is not a TFLite model: bytes 4 to 7 are not 'TFL3'; check its source")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _read(path, data, keys, dict(shapes or {}))
    except OSError as error:
        raise ModelError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except Damage as damage:
        advice = "it is damaged, or newer than this tflc; fetch or export it again"
        raise ModelError(f"cannot read {str(path)!r}: {damage}; {advice}") from None


def _read(
    path: Path, data: mmap.mmap, keys: Sequence[str], shapes: dict[str, Shape | None]
) -> tuple[Module, list[str]]:
    model = decode_model(data)
    if model["version"] != SCHEMA_VERSION:
        raise Damage(f"its schema has version {model['version']}, not {SCHEMA_VERSION}")
    if not model.get("subgraphs"):
        raise Damage("it has no subgraph")
    importer = Importer(model, Contents(path, data, model))
    notes = read_metadata(path, model, importer.contents, importer.stored)
    entries = _choose_entries(model, keys)
    initializers = _shared_initializers(importer, list(entries))
    unclaimed, taken_keys = (
        set(shapes),
        UniqueNames(each.get("signature_key", "") for each in model.get("signature_defs", [])),
    )
    for index, definitions in entries.items():
        subgraph = pick(importer.subgraphs, index, "subgraph")
        signatures = [_positional(definition, subgraph) for definition in definitions]
        types = importer.input_types(index)
        fixed = _fix_shapes(types, subgraph, signatures, shapes, unclaimed)
        function = importer.add_function(index, types, is_pinned=False, skipped=len(initializers))
        _name_interface(importer, function, signatures, taken_keys)
        for position, argument in enumerate(function.body.arguments):
            if position not in fixed and argument.type.shape:
                importer.stored.resizable.add(argument)
    if unclaimed:
        known = [
            name
            for function in importer.module.entry_points
            if function.signature
            for name in function.signature.inputs
        ]
        raise UsageError(f"{str(path)!r} has no input {min(unclaimed)!r}; choose among {', '.join(map(repr, known))}")
    for index in initializers:
        importer.add_function(index, [], is_pinned=False).is_initializer = True
    for index in range(0 if keys else len(importer.subgraphs)):
        if index not in importer.reached:  # a program can still run it, by its index or its name
            importer.callee(index).visibility = "public"
    if shapes:  # the file's sizes no longer hold for any tensor that is computed
        importer.stored.tensors = {
            value: stored if value.constant else stored._replace(type=importer.contents.type_of(stored.fields))
            for value, stored in importer.stored.tensors.items()
        }
    restore_output_nodes(importer.module)
    return importer.module, notes


def _choose_entries(model: Table, keys: Sequence[str]) -> dict[int, list[Table]]:
    """The subgraphs that callers run, each with its signatures. The first is the one that runs when none is named."""
    definitions = model.get("signature_defs", [])
    known = [definition.get("signature_key", "") for definition in definitions]
    for key in keys:
        if key not in (known or [_KEY_OF_A_FILE_WITH_NONE]):
            advice = f"choose among {', '.join(map(repr, known))}" if known else "leave out --signature"
            raise UsageError(f"the model has no signature {key!r}; {advice}")
    entries: dict[int, list[Table]] = {} if keys and known else {0: []}
    for key, definition in zip(known, definitions, strict=True):
        if not keys or key in keys:
            entries.setdefault(definition["subgraph_index"], []).append(definition)
    return dict(sorted(entries.items()))


def _shared_initializers(importer: Importer, entries: Sequence[int]) -> list[int]:
    """The subgraphs that every entry starts by running once. Any other CALL_ONCE is carried."""
    starts = []
    for index in entries:
        starts.append([])
        for operator in pick(importer.subgraphs, index, "subgraph").get("operators", []):
            callee = operator.get("builtin_options", {}).get("init_subgraph_index")
            is_bare = (
                importer.builtin_of(operator) == "CALL_ONCE"
                and not operator.get("inputs")
                and not operator.get("outputs")
            )
            if not is_bare or callee is None or callee in entries or callee in starts[-1]:
                break
            starts[-1].append(callee)
    return starts[0] if all(start == starts[0] for start in starts) else []


def _positional(definition: Table, subgraph: Table) -> StoredSignature:
    sides = []
    for side in ("inputs", "outputs"):
        listed = subgraph.setdefault(side, [])
        positions = {index: position for position, index in reversed(list(enumerate(listed)))}
        pairs = []
        for entry in definition.get(side, []):
            index = entry["tensor_index"]
            if index not in positions:
                if side == "inputs":
                    raise Damage(f"a signature takes tensor {index}, which is no input of its subgraph")
                positions[index] = len(listed)
                listed.append(index)
            pairs.append((entry.get("name", ""), positions[index]))
        sides.append(pairs)
    return StoredSignature(definition.get("signature_key", ""), *sides)


def _fix_shapes(
    types: list[TensorType],
    subgraph: Table,
    signatures: Sequence[StoredSignature],
    shapes: Mapping[str, Shape | None],
    unclaimed: set[str],
) -> set[int]:
    """Put the given shapes into `types`, and return the positions of the inputs that were named."""
    positions = {subgraph["tensors"][index].get("name"): at for at, index in enumerate(subgraph.get("inputs", []))}
    positions.update(pair for signature in signatures for pair in signature.inputs)
    for name in positions.keys() & shapes.keys():
        unclaimed.discard(name)
        type, shape = types[positions[name]], shapes[name]
        if shape is not None:
            if type.shape is not None and len(shape) != len(type.shape):
                raise UsageError(f"the input {name!r} is {type}, so its shape cannot be {spell(shape)}; keep its rank")
            types[positions[name]] = type._replace(shape=tensor_type(type.dtype, shape).shape)
    return {positions[name] for name in shapes if name in positions}


def _name_interface(
    importer: Importer, function: Function, signatures: Sequence[StoredSignature], taken_keys: UniqueNames
) -> None:
    """An input or output goes by its name in the first signature, or else by that of its tensor."""
    interface = importer.stored.interfaces[function.name]._replace(signatures=signatures)
    importer.stored.interfaces[function.name] = interface
    first = signatures[0] if signatures else StoredSignature(taken_keys.claim(_KEY_OF_A_FILE_WITH_NONE), (), ())
    sides = []
    for tensor_names, pairs in ((interface.input_names, first.inputs), (interface.output_names, first.outputs)):
        keyed = {position: name for name, position in reversed(pairs)}
        names = UniqueNames(keyed.values())
        sides.append(tuple(keyed.get(at) or names.claim(name or str(at)) for at, name in enumerate(tensor_names)))
    function.signature = Signature(first.key, *sides)
