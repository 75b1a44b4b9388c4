"""Symbolic dimensions: whatever they claim must hold for every size."""

import operator
import random

import pytest
from tflc.converter.errors import ShapeError
from tflc.converter.ir.dims import UNKNOWN, broadcast, ceil_div, is_nonnegative, symbol, unify


def test_polynomials_have_one_spelling():
    a, b = symbol(), symbol()
    assert (a + 1) * (b + 2) == a * b + 2 * a + b + 2
    assert a + 3 - a == 3
    assert a != b


def test_exact_division():
    a, b = symbol(), symbol()
    assert a * b * 768 // (b * 12) == a * 64
    assert (2 * a + 4) // (a + 2) == 2
    assert a // b is UNKNOWN


def test_padding_cancels_a_window():
    height = symbol()
    assert ceil_div(height + 2 - 2, 2) == (height + 3) // 2 - 1


def test_unknown_absorbs_and_equals_nothing():
    assert UNKNOWN * 0 is UNKNOWN
    assert symbol() - UNKNOWN is UNKNOWN
    assert operator.ne(UNKNOWN, UNKNOWN)
    assert not is_nonnegative(UNKNOWN)


def test_broadcasting_two_symbols_claims_neither():
    a, b = symbol(), symbol()
    [both] = broadcast((a,), (b,))
    assert both not in (a, b)
    assert broadcast((both,), (a,)) == broadcast((b,), (a,)) == (both,)
    assert broadcast((a, 1, 3), (5, 1, b)) == (5, 1, 3)


def test_sizes_that_cannot_agree_are_errors():
    with pytest.raises(ShapeError, match=r"\[2,3\] and \[4\]"):
        broadcast((2, 3), (4,))
    with pytest.raises(ShapeError):
        unify(2, 3)


@pytest.mark.parametrize("seed", range(20))
def test_claims_hold_on_numbers(seed):
    """Each expression is computed on symbols and on several sets of sizes at once."""
    chance = random.Random(seed)
    pool = [(symbol(), [chance.randint(1, 9) for _ in range(8)]) for _ in range(2)]
    pool += [(number, [number] * 8) for number in (1, 2, 3, 4)]
    for _ in range(300):
        (left, lefts), (right, rights) = chance.choice(pool), chance.choice(pool)
        apply = chance.choice([operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod])
        if 0 in rights or (dim := apply(left, right)) is UNKNOWN:
            continue
        numbers = list(map(apply, lefts, rights))
        if isinstance(dim, int):
            assert numbers == [dim] * 8
        if is_nonnegative(dim):
            assert min(numbers) >= 0
        assert all(numbers == others for other, others in pool if other == dim)
        if max(map(abs, numbers)) < 10**6:
            pool.append((dim, numbers))
