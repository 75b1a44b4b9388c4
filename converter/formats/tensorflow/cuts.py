"""Cutting a graph at the tensors that a user names."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...errors import ModelError
from .calls import short_name
from .nodes import ARGUMENT, FORWARD, VARIABLES, Graph, Node, Tensor, is_entrance, origin, parse_tensor, schedule

_PASS_A_PREDICATE_ON = frozenset(["Enter", "Identity", "LogicalNot", "Squeeze", "Switch", FORWARD])


def find_tensor(graph: Graph, text: str, keys: Iterable[str]) -> Tensor:
    """The tensor with this name: in full, as messages show it, or as the end of just one name."""
    name, index = parse_tensor(text)
    if name in graph:
        return name, index
    matches = [full for full in graph if full.endswith(f"/{name}")]
    matches = [full for full in matches if short_name(full) == name] or matches
    if len(matches) == 1:
        return matches[0], index
    if matches:
        raise ModelError(f"{text!r} names {len(matches)} tensors; use one in full: {', '.join(matches[:5])}")
    import difflib

    names = dict.fromkeys([*keys, *[short_name(full) for full in graph if ":" not in full]])
    close = difflib.get_close_matches(name, names) or [each for each in names if name.lower() in each.lower()][:3]
    advice = f"did you mean {' or '.join(map(repr, close))}?" if close else "`tflc inspect` lists the keys"
    raise ModelError(f"the model has no signature key or tensor {text!r}; {advice}")


def argument_name(tensor: Tensor) -> str:
    return f"{tensor[0]}:fed {tensor[1]}"


def feed(graph: Graph, tensors: Collection[Tensor]) -> Graph:
    """A graph in which each reader of these tensors reads an argument, and nothing waits for their nodes."""
    arguments = {tensor: (argument_name(tensor), 0) for tensor in tensors}
    fed_nodes = {name for name, _ in tensors}
    result = Graph({name: Node(name, ARGUMENT) for name, _ in arguments.values()})
    for node in graph.values():
        if not fed_nodes.isdisjoint(node.sources):
            inputs = [arguments.get(tensor, tensor) for tensor in node.inputs]
            node = node._replace(inputs=inputs, controls=[name for name in node.controls if name not in fed_nodes])
        result[node.name] = node
    return result


def drop_controls_above(graph: Graph, roots: list[str], above: Collection[str]) -> None:
    """Stop waiting for checks and lookups that need an entrance `above` the cuts which no result needs."""
    needed, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += [source for source, _ in graph[name].inputs]
    severed: set[str] = set()
    for node in schedule(graph, roots):
        if node.name not in needed:
            is_unfed = node.name in above and is_entrance(node)
            if is_unfed or (any(source in severed for source, _ in node.inputs) and not _updates(graph, node, needed)):
                severed.add(node.name)
        if not severed.isdisjoint(node.controls):
            graph[node.name] = node._replace(controls=[name for name in node.controls if name not in severed])


def _updates(graph: Graph, node: Node, needed: Collection[str]) -> bool:
    """Whether the node writes a variable that the results read."""
    target = graph[origin(graph, node.inputs[0])[0]]
    return ("Assign" in node.op or "Scatter" in node.op) and target.op in VARIABLES and target.name in needed


def only_steers(graph: Graph, needed: Iterable[str], name: str) -> bool:
    """Whether a node's value chooses between branches and does nothing else, as a learning phase does."""
    readers: dict[str, list[tuple[Node, int]]] = {}
    for node in map(graph.__getitem__, needed):
        for index, (source, _) in enumerate(node.inputs):
            readers.setdefault(source, []).append((node, index))
    steers, seen, pending = False, {name}, [name]
    while pending:
        for node, index in readers.get(pending.pop(), ()):
            if (node.op, index) in (("Switch", 1), ("If", 0), ("StatelessIf", 0)):
                steers = True
            elif node.op == "Merge":
                continue  # a branch that only asserts returns its predicate
            elif node.op not in _PASS_A_PREDICATE_ON:
                return False
            elif node.name not in seen:
                seen.add(node.name)
                pending.append(node.name)
    return steers
