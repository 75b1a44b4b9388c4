"""Rebuilding loops and conditionals from TF1's Enter, Exit, Switch, Merge, NextIteration and LoopCond.

Every tensor is alive in one scope: the top level, a loop, or one side of a predicate, nested in the scope around
it. The nodes of a loop or predicate fall into connected groups. Innermost first, each group becomes one WHILE or
IF node, which waits for all that the group takes from outside. The primitives then only forward values.
Freezing a TF2 function turns its Case into _SwitchN, which has a scope for each branch.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from ...errors import ModelError
from ...ir import Constant
from ...ir.types import INT32
from .nodes import ARGUMENT, CASE, CONSTANT, FORWARD, IF, WHILE, Graph, Node, Region, Tensor, origin, schedule

MAX_NESTING = 32
MAX_BRANCHES = 10_000

_OPERAND_COUNTS = {"Enter": 1, "Exit": 1, "LoopCond": 1, "NextIteration": 1, "Switch": 2, "_SwitchN": 2}
PRIMITIVES = frozenset([*_OPERAND_COUNTS, "Merge"])

# These compute nothing, so they stay outside with their sources and tie no two conditionals together.
_WEIGHTLESS = frozenset(["Const", "Enter", "Identity", "NoOp", "Switch", "_SwitchN", FORWARD])

_Ports: TypeAlias = Iterable[Iterable[int]]
"""For each Exit or Merge, the results of the new node that stand for its outputs."""


class _Construct:
    """The loops of one frame, or the conditionals on one predicate."""

    def __init__(self, outside: _Scope, predicate: Tensor | None, branches: int | None) -> None:
        self.outside = outside
        self.predicate = predicate
        self.is_case = branches is not None  # then the predicate is the index of a branch
        count = branches or (2 if predicate else 1)
        self.scopes = [_Scope(self) for _ in range(count)]  # as Switch numbers them: false, true
        self.members: list[str] = []
        self.exits: list[str] = []  # its Exit or Merge nodes


class _Scope:
    def __init__(self, construct: _Construct | None = None) -> None:
        self.construct = construct
        self.path: list[_Scope] = [*construct.outside.path, self] if construct else [self]

    @property
    def is_loop(self) -> bool:
        return self.construct is not None and self.construct.predicate is None


def restructure(graph: Graph, region: Region) -> Graph:
    """The nodes that `region` needs, with WHILE, IF and CASE nodes in place of the primitives."""
    roots, builder = region.roots, _Restructurer(graph, region)
    for node in schedule(graph, roots):
        builder.place(node)
    for name in roots:
        if any(scope.is_loop for scope in builder.alive[name].path):
            raise ModelError(f"node {name!r} is inside a loop, so it has no single value; choose a tensor after it")
    for construct in sorted(builder.constructs.values(), key=lambda each: -len(each.outside.path)):
        builder.collapse(construct)
    return builder.result


class _Restructurer:
    def __init__(self, graph: Graph, region: Region) -> None:
        self.graph = graph
        self.read = {*region.results, *(tensor for node in graph.values() for tensor in node.inputs)}
        self.result = Graph()
        self.top = _Scope()
        self.constructs: dict[tuple[_Scope, object], _Construct] = {}
        self.alive: dict[str, _Scope] = {}  # where a node's outputs are alive
        self.switched: dict[str, _Construct] = {}  # a conditional's Switch has an output in each branch
        self.home: dict[str, _Scope] = {}  # where a node is computed

    def place(self, node: Node) -> None:
        name, op, inputs = node.name, node.op, node.inputs
        if len(inputs) != _OPERAND_COUNTS.get(op, len(inputs)) or (op == "Merge" and not inputs):
            raise _unstructured(node, f"it has {len(inputs)} inputs")
        self.result[name] = node.forwarding(inputs) if op in PRIMITIVES else node
        if op == "Merge" and (len(inputs) > 1 or self._is_only_branch(inputs[0])):
            alive = home = self._place_merge(node)
        else:
            scopes = [*map(self._scope_of, inputs), *[self.alive[control] for control in node.controls]]
            alive = home = self._deepest(node, scopes)
            if op in _WEIGHTLESS:
                home = self._deepest(node, [self.home[source] for source in node.sources])
            if op == "Enter":
                alive = self._construct(node, alive, node.proto.attr["frame_name"].s, None).scopes[0]
            elif op == "Exit":
                if alive.construct is None or not alive.is_loop:
                    raise _unstructured(node, "it is not in a loop")
                alive.construct.exits.append(name)
                alive = home = alive.construct.outside
            elif op in ("Switch", "_SwitchN"):
                self._place_switch(node, alive)
        self.alive[name] = alive
        self._settle(name, home)

    def _place_switch(self, node: Node, scope: _Scope) -> None:
        data, predicate = node.inputs[0], origin(self.graph, node.inputs[1])
        controls = node.controls
        branches = node.proto.attr["num_outs"].i if node.op == "_SwitchN" else None
        if branches is not None and not 0 < branches <= MAX_BRANCHES:
            raise _unstructured(node, f"it has {branches} branches, and the limit is {MAX_BRANCHES}")
        if self.graph[predicate[0]].op != "LoopCond":
            self.switched[node.name] = self._construct(node, scope, (predicate, branches), predicate, branches)
            controls = [*controls, node.inputs[1][0]]
        self.result[node.name] = Node(node.name, FORWARD, [data] * (branches or 2), controls)

    def _is_only_branch(self, tensor: Tensor) -> bool:
        construct = self._scope_of(tensor).construct
        return construct is not None and construct.is_case and len(construct.scopes) == 1

    def _place_merge(self, node: Node) -> _Scope:
        entering = [tensor for tensor in node.inputs if self.graph[tensor[0]].op != "NextIteration"]
        scopes = [self._scope_of(tensor) for tensor in entering]
        if len(node.inputs) == 2 and len(scopes) == 1 and scopes[0].is_loop:
            return scopes[0]
        construct = scopes[0].construct if scopes else None
        sides = construct.scopes if construct and construct.predicate else []
        if construct is None or len(node.inputs) != len(sides) or set(scopes) != set(sides):
            raise _unstructured(node, "its inputs are not the sides of one condition")
        construct.exits.append(node.name)
        return construct.outside

    def _settle(self, name: str, home: _Scope) -> None:
        self.home[name] = home
        if home.construct:
            home.construct.members.append(name)

    def _scope_of(self, tensor: Tensor) -> _Scope:
        construct = self.switched.get(tensor[0])
        return construct.scopes[min(tensor[1], len(construct.scopes) - 1)] if construct else self.alive[tensor[0]]

    def _deepest(self, node: Node, scopes: list[_Scope]) -> _Scope:
        deepest = max(scopes, key=lambda scope: len(scope.path), default=self.top)
        if any(deepest.path[len(scope.path) - 1] is not scope for scope in scopes):
            raise _unstructured(node, "its inputs come from unrelated branches or loops")
        return deepest

    def _construct(
        self, node: Node, outside: _Scope, key: object, predicate: Tensor | None, branches: int | None = None
    ) -> _Construct:
        if (outside, key) not in self.constructs:
            if len(outside.path) > MAX_NESTING:
                raise _unstructured(node, f"it is nested past the limit of {MAX_NESTING} levels")
            self.constructs[outside, key] = _Construct(outside, predicate, branches)
        return self.constructs[outside, key]

    def collapse(self, construct: _Construct) -> None:
        exits = set(construct.exits)
        for group in self._groups(construct):
            leaving = [self.graph[name] for name in group if name in exits]
            if not leaving:
                continue  # an output inside a branch: wherever TensorFlow gives it a value, computing it gives the same
            inside = set(group) - exits
            outer = dict.fromkeys(source for name in group for source in self.result[name].sources)
            if construct.predicate:
                node, ports = self._conditional(construct, construct.predicate, leaving)
            else:
                node, ports = self._loop(group, leaving)
            self.result.add(node._replace(controls=[source for source in outer if source not in inside]))
            self._settle(node.name, construct.outside)
            for exit, own in zip(leaving, ports, strict=True):
                self.result[exit.name] = Node(exit.name, FORWARD, [(node.name, port) for port in own])

    def _groups(self, construct: _Construct) -> Iterable[list[str]]:
        """The connected parts. What reads an exit is outside, so edges from an exit join nothing."""
        members = set(construct.members)
        leaders = {name: name for name in (*construct.members, *construct.exits)}

        def leader(name: str) -> str:
            while leaders[name] != name:
                leaders[name] = leaders[leaders[name]]
                name = leaders[name]
            return name

        for name in leaders:
            # A loop's Switch no longer reads its LoopCond, but belongs with it.
            node = self.graph[name] if name in self.graph and self.graph[name].op == "Switch" else self.result[name]
            for source in node.sources:
                if source in members:
                    leaders[leader(name)] = leader(source)
        groups: dict[str, list[str]] = {}
        for name in leaders:
            groups.setdefault(leader(name), []).append(name)
        return groups.values()

    def _conditional(self, construct: _Construct, predicate: Tensor, merges: list[Node]) -> tuple[Node, _Ports]:
        results: dict[_Scope, list[Tensor]] = {scope: [] for scope in construct.scopes}
        ports, first = [], results[construct.scopes[0]]
        for merge in merges:
            start = len(first)
            for index, tensor in enumerate(merge.inputs):
                side = results[self._scope_of(tensor)]
                side.append(tensor)
                if (merge.name, 1) in self.read:  # it tells which input was alive
                    side.append(
                        self.result.add(Node(f"{merge.name}:{index}", CONSTANT, holds=Constant.of(index, INT32)))
                    )
            ports.append(range(start, len(first)))
        branches = [
            Region(
                (), side, [control for merge in merges for control in merge.controls if self.alive[control] is scope]
            )
            for scope, side in results.items()
        ]
        op, branches = (CASE, branches) if construct.is_case else (IF, branches[::-1])
        return Node(f"{merges[0].name}:if", op, [predicate], holds=branches), ports

    def _loop(self, group: list[str], exits: list[Node]) -> tuple[Node, _Ports]:
        nodes = [self.graph[name] for name in group if name in self.graph]
        conditions = [node for node in nodes if node.op == "LoopCond"]
        if len(conditions) != 1:
            raise _unstructured(exits[0], f"its loop has {len(conditions)} conditions")
        carried: dict[str, int] = {}
        first, following = [], []
        for node in nodes:
            back = [tensor for tensor in node.inputs if self.graph[tensor[0]].op == "NextIteration"]
            if node.op == "Merge" and back:
                carried[node.name] = len(carried)
                first += [tensor for tensor in node.inputs if tensor not in back]
                following += back
                self.result[node.name] = Node(node.name, ARGUMENT)
        ports = []
        for exit in exits:
            switch = self.graph[origin(self.graph, exit.inputs[0])[0]]
            merge = origin(self.graph, switch.inputs[0])[0] if switch.op == "Switch" else ""
            if merge not in carried:
                raise _unstructured(exit, "it does not return a variable of its loop")
            ports.append([carried[merge]])
        regions = [Region(list(carried), [(conditions[0].name, 0)]), Region(list(carried), following)]
        return Node(f"{conditions[0].name}:while", WHILE, first, holds=regions), ports


def _unstructured(node: Node, cause: str) -> ModelError:
    return ModelError(
        f"node {node.name!r} ({node.op}) is not part of a well-formed loop or conditional: {cause}; "
        "choose inputs and outputs that are outside loops and branches, or export the model again"
    )
