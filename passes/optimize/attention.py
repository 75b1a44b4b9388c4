"""Merging the matmuls that share an input, as the query, key and value of an attention layer do."""

from __future__ import annotations

from ...converter.ir import Op, Replacement, Rewriter, Value, rule_on, tfl
from ...converter.ops.sizes import reshape, sizes_of
from .matching import is_real, reshape_to

_MAX_SIBLINGS = 16


def _is_projection(op: Op) -> bool:
    return (
        op.definition is tfl.fully_connected
        and is_real(op.result)
        and all(operand.constant is not None and not operand.type.quantization for operand in op.operands[1:])
    )


@rule_on([tfl.fully_connected])
def merge_sibling_projections(b: Rewriter, op: Op) -> Replacement:
    """Two matmuls would only become a matmul and a SPLIT, so it takes three."""
    x, shape = op.data, op.operands[1].shape
    if not _is_projection(op) or not 3 <= len(x.uses) <= _MAX_SIBLINGS:
        return None
    siblings = [
        user
        for user in x.users
        if _is_projection(user)
        and user.block is op.block
        and user.attrs == op.attrs
        and user.operands[1].shape == shape
    ]
    if len(siblings) < 3 or len({sibling.operands[1].constant for sibling in siblings}) < len(siblings):
        return None
    b.before = x.op.next if x.op is not None and x.op.block is op.block else b.block.first
    weights = b.concatenation(*[sibling.operands[1] for sibling in siblings], axis=0)
    biases = [next(iter(sibling.operands[2:]), None) for sibling in siblings]
    bias = [b.concatenation(*[bias or b.fill(shape[:1], 0.0) for bias in biases], axis=0)] if any(biases) else []
    merged = b.rebuild(op, x, weights, *bias)
    parts = b.create(tfl.split, merged.rank - 1, merged, num_splits=len(siblings))
    return _replace_all(b, op, [sibling.result for sibling in siblings], list(parts))


def _replace_all(b: Rewriter, root: Op, olds: list[Value], news: list[Value]) -> Replacement:
    """Replace the results of several ops. The driver does so for the root's."""
    for old, new in zip(olds, news, strict=True):
        if old.op is not root:
            assert old.op is not None
            b.replace(old, new)
            b.erase(old.op)
    return news[olds.index(root.result)]


def _alike_users(op: Op) -> tuple[Op, int, list[Op]] | None:
    """If `op` reads a part of a SPLIT, and each part has one user like it: that SPLIT, its axis, and the users."""
    split = op.data.op
    if split is None or split.definition is not tfl.split or any(len(part.uses) != 1 for part in split.results):
        return None
    users, axis = [part.users[0] for part in split.results], split.operands[0].ints()
    is_alike = all(user.definition is op.definition and user.result.type == op.result.type for user in users)
    if axis is None or not is_alike or any(user.block is not split.block for user in users):
        return None
    return split, axis[0], users


def _split_after(b: Rewriter, root: Op, whole: Value, axis: int, users: list[Op]) -> Replacement:
    parts = b.create(tfl.split, axis, whole, num_splits=len(users))
    return _replace_all(b, root, [user.result for user in users], list(parts))


@rule_on([tfl.reshape])
def make_heads_before_splitting(b: Rewriter, op: Op) -> Replacement:
    """Each part is reshaped from [..., heads * depth] to [..., heads, depth], so the whole can be."""
    found = _alike_users(op)
    if found is None:
        return None
    split, axis, users = found
    leading, tail = op.result.shape[:axis], [dim for dim in op.result.shape[axis:] if isinstance(dim, int)]
    if leading != op.data.shape[:-1] or axis != op.data.rank - 1 or not 0 < len(tail) == op.result.rank - axis:
        return None
    b.before, x = split, split.data
    tail[0] *= len(users)
    whole = reshape_to(b, x, (*leading, *tail)) or reshape(b, x, [*sizes_of(b, x)[:axis], *tail])
    return _split_after(b, op, whole, axis, users)


@rule_on([tfl.transpose])
def transpose_before_splitting(b: Rewriter, op: Op) -> Replacement:
    found, order = _alike_users(op), op.operands[1].ints()
    if found is None or order is None or any(user.operands[1].ints() != order for user in found[2]):
        return None
    split, axis, users = found
    b.before = split
    return _split_after(b, op, b.transpose(split.data, order), order.index(axis), users)


RULES = [merge_sibling_projections, make_heads_before_splitting, transpose_before_splitting]
