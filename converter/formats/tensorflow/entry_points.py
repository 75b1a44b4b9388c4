"""One function for each signature, with the inputs and outputs that the model declares or the user names."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import ModelError, Unsupported, UsageError
from ...ir import Constant, DType, Function, ShapeAttr, Signature, TensorType, tensor_type
from ...ir.dims import UNKNOWN, Shape, spell
from ...ir.inference import infer_block
from ...ir.limits import check_shape
from ...ir.types import BOOL, RESOURCE, VARIANT
from .calls import flatten, short_name
from .cuts import argument_name, drop_controls_above, feed, find_tensor, only_steers
from .importer import Importer
from .library import constant_of
from .nodes import (
    CONSTANT,
    FORWARD,
    PLACEHOLDERS,
    Graph,
    Node,
    Region,
    Tensor,
    is_entrance,
    parse_tensor,
    reachable,
    spell_tensor,
)
from .selection import InputTensor, Selection
from .signatures import DEFAULT_KEY, Declared
from .terminals import argument_index, terminal_tensors
from .variables import Variables


def import_entry_points(
    importer: Importer, graph: Graph, signatures: list[Declared], selection: Selection, notes: list[str]
) -> None:
    input_names = [each.name for each in selection.inputs]
    for names in (input_names, selection.outputs):
        if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
            raise UsageError(f"{repeated[0]!r} is named twice; name it once")
    keys = {key for signature in signatures for key in signature.inputs}
    is_cut = bool(selection.outputs) or not keys.issuperset(input_names)
    if is_cut and len(signatures) > 1:
        if selection.signatures:
            raise UsageError("a graph is cut for one signature at a time; give a single --signature")
        named = {*input_names, *selection.outputs}
        signatures = [max(signatures, key=lambda each: len(named & {*each.inputs, *each.outputs}))]
        notes.append(f"only signature {signatures[0].key!r} is converted; choose another with --signature")
    for signature in signatures or [None]:
        inputs = [each for each in selection.inputs if is_cut or not signature or each.name in signature.inputs]
        entry = _EntryPoint(importer, graph, signature, notes)
        importer.module.add(entry.build(inputs, selection.outputs, is_cut))


class _EntryPoint:
    def __init__(self, importer: Importer, graph: Graph, declared: Declared | None, notes: list[str]) -> None:
        self._importer = importer
        self._library = importer.library
        self._graph = graph
        self._is_bare = declared is None
        self._declared = declared or Declared(DEFAULT_KEY, {}, {}, {})
        self._notes = notes
        self._moved: dict[Tensor, Tensor] = {}
        self._given: dict[Tensor, ShapeAttr] = {}

    def build(self, named_inputs: Sequence[InputTensor], named_outputs: Sequence[str], is_cut: bool) -> Function:
        declared = self._declared
        self._expose([each.name for each in named_inputs if each.name not in declared.inputs], named_outputs)
        inputs = {each.name: self._find(each.name, declared.inputs) for each in named_inputs}
        self._given = {inputs[name]: shape for name, shape in named_inputs if shape is not None}
        outputs = self._outputs(named_outputs, list(inputs.values()))
        others = {key: tensor for key, tensor in declared.inputs.items() if tensor not in inputs.values()}
        fed = [*inputs.values(), *others.values()]
        if len(set(fed)) != len(fed):
            twice = next(tensor for index, tensor in enumerate(fed) if tensor in fed[:index])
            raise ModelError(f"two inputs are the same tensor, {spell_tensor(twice)!r}; name it once")

        graph = feed(self._graph, inputs.values())
        roots = [name for name, _ in _through(list(outputs.values()), list(inputs.values()))]
        if is_cut:
            drop_controls_above(graph, roots, reachable(self._graph, [name for name, _ in inputs.values()]))
        graph = feed(graph, others.values())
        roots = [name for name, _ in _through(list(outputs.values()), fed)]
        needed = reachable(graph, roots)
        for name, tensor in inputs.items():
            if is_cut and argument_name(tensor) not in needed:
                self._notes.append(f"no output depends on input {name!r}")
        inputs |= {key: tensor for key, tensor in others.items() if not is_cut or argument_name(tensor) in needed}
        if found := self._unfed_inputs(graph, needed, bool(named_inputs)):
            self._notes.append(f"inputs, from the graph's placeholders: {', '.join(map(repr, found))}")
            graph = feed(graph, found.values())
            inputs |= found

        types = [self._input_type(name, tensor) for name, tensor in inputs.items()]
        region = _region(list(inputs.values()), list(outputs.values()))
        signature = Signature(declared.key, tuple(inputs), tuple(outputs))
        name = declared.key
        while self._library.has_function(name):
            name += "_"
        return Function(name, self._importer.block(graph, region, types), signature)

    def _expose(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Flatten the calls, if a name is not to be found outside them."""
        names = [*inputs, *[name for name in outputs if name not in self._declared.outputs]]
        if any(parse_tensor(name)[0] not in self._graph for name in names):
            roots = [name for name, _ in self._declared.outputs.values()] or list(self._graph)
            self._graph, self._moved = flatten(self._graph, self._library, roots)

    def _find(self, name: str, keys: dict[str, Tensor]) -> Tensor:
        if name in keys:
            return self._moved.get(keys[name], keys[name])
        tensor = find_tensor(self._graph, name, keys)
        tensor = self._moved.get(tensor, tensor)
        self._dtype(tensor)  # refuses an output that the node does not have
        return tensor

    def _outputs(self, names: Sequence[str], cuts: list[Tensor]) -> dict[str, Tensor]:
        if names or not self._is_bare:
            outputs = {name: self._find(name, self._declared.outputs) for name in names or self._declared.outputs}
        else:
            outputs = {spell_tensor(tensor): tensor for tensor in terminal_tensors(self._graph, self._library, cuts)}
            self._notes.append(f"outputs, from the graph's terminal nodes: {', '.join(map(repr, outputs))}")
        if not outputs:
            raise ModelError("the model has no outputs that can be found; name them with --output-tensor")
        return outputs

    def _unfed_inputs(self, graph: Graph, needed: dict[str, list[str]], were_named: bool) -> dict[str, Tensor]:
        """The placeholders that become inputs. A learning phase that was left out is set to false in `graph`."""
        found = []
        for node in [node for node in graph.values() if node.name in needed and is_entrance(node)]:
            if (were_named or not self._is_bare) and self._is_learning_phase(graph, needed, node):
                graph[node.name] = Node(node.name, CONSTANT, holds=Constant.of(False))
                self._notes.append(f"{node.name!r} is taken as false; to keep it, add --input-tensor {node.name}=")
            elif self._is_bare and node.op in PLACEHOLDERS:
                found.append(node)
            else:
                read = [index for name in needed for source, index in graph[name].inputs if source == node.name]
                name = spell_tensor((node.name, min(read, default=0)))
                raise ModelError(
                    f"the outputs need {name!r} ({node.op}), which is not an input; "
                    f"make it one with --input-tensor {name}=SIZE,SIZE,..."
                )
        return {node.name: (node.name, 0) for node in sorted(found, key=argument_index)}

    def _is_learning_phase(self, graph: Graph, needed: dict[str, list[str]], node: Node) -> bool:
        if node.op not in PLACEHOLDERS or self._dtype((node.name, 0)) is not BOOL:
            return False
        return not self._library.declared_shape(node, 0).dims and only_steers(graph, needed, node.name)

    def _input_type(self, name: str, tensor: Tensor) -> TensorType:
        dtype, known, given = self._dtype(tensor), self._declared_shape(tensor), self._given.get(tensor)
        if dtype in (RESOURCE, VARIANT):
            raise ModelError(f"{name!r} is a {dtype} handle, which cannot be an input; name a tensor that it holds")
        if given is not None and given.dims is not None:
            if known is not None and len(known) != len(given.dims):
                raise ModelError(
                    f"input {name!r} has shape {spell(known)}, of rank {len(known)}, "
                    f"but --input-tensor gives it {spell(given.dims)}; keep its rank"
                )
            known = given.dims
        if known is None:
            known = self._inferred_shape(tensor)
        if known is None:
            raise ModelError(
                f"input {name!r} has an unknown rank; give its shape, with ? for a size that varies: "
                f"--input-tensor {name}=1,224,224,3 for example, or --input-tensor {name}= for a scalar"
            )
        try:
            check_shape(known)
        except Unsupported as cause:
            raise ModelError(f"input {name!r} is too large: {cause}; give a smaller one with --input-tensor") from None
        return tensor_type(dtype, known)

    def _stored(self, tensor: Tensor) -> tuple[Node, int]:
        """The node of the file that produces a tensor."""
        node = self._graph[tensor[0]]
        while node.op == FORWARD and tensor[1] < len(node.inputs):
            tensor = node.inputs[tensor[1]]
            node = self._graph[tensor[0]]
        return node, tensor[1]

    def _dtype(self, tensor: Tensor) -> DType:
        node, index = self._stored(tensor)
        if node.proto is None:
            dtypes = [node.holds.dtype] if node.op == CONSTANT else []
        elif node.op == "Const":
            dtypes = [constant_of(node).dtype]
        else:
            description = self._library.describe(node)
            dtypes = [result.dtype for result in description.results]
            if description.operands is None:
                index = min(index, len(dtypes) - 1)
        if index >= len(dtypes):
            name = short_name(node.name)
            raise ModelError(
                f"there is no tensor '{name}:{index}': that node has {len(dtypes)} outputs; name one of them"
            )
        return dtypes[index]

    def _declared_shape(self, tensor: Tensor) -> Shape | None:
        dims = self._library.declared_shape(*self._stored(tensor)).dims
        return self._declared.shapes.get(tensor, ShapeAttr(None)).dims if dims is None else dims

    def _inferred_shape(self, tensor: Tensor) -> Shape | None:
        """What follows from the graph above a tensor, or from its use as a predicate."""
        graph = self._graph
        if self._dtype(tensor) is BOOL and only_steers(graph, graph, tensor[0]):
            return ()
        entrances = [node for node in map(graph.__getitem__, reachable(graph, [tensor[0]])) if is_entrance(node)]
        fed = [(node.name, index) for node in entrances for index in range(len(self._library.describe(node).results))]
        fed = list(dict.fromkeys([*fed, *self._given]))
        types = [
            tensor_type(
                self._dtype(each), self._given[each].dims if each in self._given else self._declared_shape(each)
            )
            for each in fed
        ]
        # An importer of its own, so that nothing above the cut is taken to be in use.
        scratch = Importer(self._library, Variables(graph, self._library))
        block = scratch.block(feed(graph, fed), _region(fed, [tensor]), types)
        infer_block(block)
        shape = block.results[0].type.shape
        return shape and tuple(dim if isinstance(dim, int) else UNKNOWN for dim in shape)


def _through(outputs: list[Tensor], fed: list[Tensor]) -> list[Tensor]:
    """The outputs, of which some may be inputs themselves."""
    arguments = {tensor: (argument_name(tensor), 0) for tensor in fed}
    return [arguments.get(tensor, tensor) for tensor in outputs]


def _region(inputs: list[Tensor], outputs: list[Tensor]) -> Region:
    return Region([argument_name(tensor) for tensor in inputs], _through(outputs, inputs))
