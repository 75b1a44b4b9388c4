"""The rewrite driver: one worklist that infers, folds, erases dead ops and applies rules until none fires."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Sequence

from ..errors import InternalError, Unsupported
from .builder import Builder
from .effects import is_dead
from .folding import fold
from .graph import Block, Module, Op, Value
from .inference import knows_the_same, may_equal, try_infer
from .patterns import Rule, Source
from .records import YIELD, OpDef

_FIRINGS_PER_OP = 200  # far more than any rule set that converges needs


def rewrite(module: Module, rules: Iterable[Rule] = ()) -> None:
    """Rewrite every function to a fixed point. Where several rules match an op, the first one wins."""
    index = RuleIndex(rules)
    for function in module.functions.values():
        Rewriter(function.body, index).run()


class RuleIndex:
    """Rules by their root, and then by where its operands come from. Most would fail on that alone."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_root: dict[OpDef, list[Rule]] = {}
        self._by_sources: dict[tuple[OpDef, tuple[Source, ...]], list[Rule]] = {}
        for rule in rules:
            for root in rule.roots:
                self._by_root.setdefault(root, []).append(rule)

    def candidates(self, op: Op) -> Sequence[Rule]:
        rules = self._by_root.get(op.definition)
        if rules is None:
            return ()
        key = op.definition, tuple([x.op.definition if x.op else x.constant is not None for x in op.operands])
        admitted = self._by_sources.get(key)
        if admitted is None:
            admitted = self._by_sources[key] = [rule for rule in rules if rule.admits(*key)]
        return admitted


class Rewriter(Builder):
    """The builder that rules get. It stands in front of the root op, and carries that op's location.

    A rule that raises Unsupported declines. One that edits the root in place returns the root's own results.
    """

    def __init__(self, body: Block, rules: RuleIndex) -> None:
        super().__init__(body)
        self._rules = rules
        self._queue = deque(body.walk())
        self._queued = set(self._queue)
        self._firings: Counter[str] = Counter()
        self._firings_left = _FIRINGS_PER_OP * (len(self._queue) + 50)

    def run(self) -> None:
        queue = self._queue
        while queue:
            op = queue.popleft()
            self._queued.discard(op)
            if op.block is not None:
                self._visit(op)

    def replace(self, old: Value, new: Value) -> None:
        """Point every use of `old` at `new`."""
        if old is new:
            return
        learns_more = new.constant is not None or not knows_the_same(new, old.type, old.contents)
        for user, _ in old.uses:
            self.revisit(user, learns_more)
        old.replace_uses(new)

    def erase(self, op: Op) -> None:
        """Erase `op`, and at once whatever only it used, so that the next rule sees true counts of uses."""
        doomed = [op]
        while doomed:
            op = doomed.pop()
            released = [operand for region in op.regions for operand in region.captures()] + op.operands
            op.erase()
            for operand in released:
                source = operand.op
                if len(operand.uses) == 1:  # a pattern may have been waiting for it to be used once
                    self.revisit(next(iter(operand.uses))[0])
                elif not operand.uses and source is not None and source.block is not None:
                    if is_dead(source):
                        doomed.append(source)
                    else:
                        self.revisit(source)

    def revisit(self, op: Op, stale: bool = False) -> None:
        """Look at `op` again; with `stale`, infer it again first."""
        if op.definition is YIELD:  # a change in what a region yields is a change in the op that holds it
            if op.block is None or op.block.parent is None:
                return
            op = op.block.parent
        op.stale |= stale
        if op not in self._queued:
            self._queued.add(op)
            self._queue.append(op)

    def _visit(self, op: Op) -> None:
        if is_dead(op):
            self.erase(op)
            return
        if op.stale:
            self._infer(op)
        folded = None if op.stale else fold(op)
        if folded is not None:
            self._replace_op(op, folded)
            return
        for rule in self._rules.candidates(op):
            if self._fire(rule, op):
                return

    def _infer(self, op: Op) -> None:
        if try_infer(op):
            for result in op.results:
                for user, _ in result.uses:
                    self.revisit(user, stale=True)
        for region in op.regions:  # inferred along with their holder, so some may fold now
            for nested in region.walk():
                if nested.definition is not YIELD:
                    self.revisit(nested)

    def _fire(self, rule: Rule, op: Op) -> bool:
        assert op.block is not None
        self.block, self.before, self.location = op.block, op, op.location
        created = self.created = []
        try:
            replacement = rule.apply(self, op)
        except Unsupported:
            replacement = None
        if replacement is None:
            for unwanted in reversed(created):
                unwanted.erase()
            return False
        self._count(rule, op)
        self._visit_next([nested for new in created for nested in (new, *_nested_in(new))])
        if replacement is op.results:
            self.revisit(op, stale=True)
        else:
            values = [replacement] if isinstance(replacement, Value) else replacement
            _check_replacement(rule, op, values)
            self._replace_op(op, values)
        return True

    def _visit_next(self, ops: list[Op]) -> None:
        """New ops go to the front, so that they have settled before their users are looked at."""
        self._queued.update(ops)
        self._queue.extendleft(reversed(ops))

    def _replace_op(self, op: Op, values: Sequence[Value | None]) -> None:
        for old, new in zip(op.results, values, strict=False):
            if new is not None:
                self.replace(old, new)
        self.erase(op)

    def _count(self, rule: Rule, op: Op) -> None:
        self._firings[rule.name] += 1
        self._firings_left -= 1
        if self._firings_left < 0:
            [(name, count)] = self._firings.most_common(1)
            raise InternalError(f"rewriting does not converge: {name} fired {count} times, near node '{op.location}'")


def _nested_in(op: Op) -> list[Op]:
    return [nested for region in op.regions for nested in region.walk()]


def can_stand_for(new: Value, old: Value) -> bool:
    before, after = old.type.shape, new.type.shape
    return old.dtype is new.dtype and (
        before is None or after is None or (len(before) == len(after) and all(map(may_equal, before, after)))
    )


def _check_replacement(rule: Rule, op: Op, values: Sequence[Value | None]) -> None:
    for index, old in enumerate(op.results):
        new = values[index] if index < len(values) else None
        if old.uses if new is None else not can_stand_for(new, old):
            raise InternalError(f"{rule.name} replaced {old.type} of node {op.location!r} by {new and new.type}")
