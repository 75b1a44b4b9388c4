"""How much an error in each channel of each tensor harms the outputs.

This is backpropagation of mean squares, with the terms of each sum taken as independent. It is good to a few dB, at
the cost of one look at the weights, and decides where precision is spent; whether that sufficed is then measured.

A sensitivity has two rows, with a number for each channel: the share of the outputs' power that is lost to
- WHITE noise of variance 1, drawn anew for each element, and to
- a STEADY error of 1 in every element of the channel, which no pooling averages out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from ....converter.ir import YIELD, Array, Block, Module, Op, Value, tfl
from ....converter.ir.folding import evaluate
from ....converter.ops.common import ACTIVATION_BOUNDS
from ....converter.ops.control import WHILE
from ..statistics import Statistics, channels_of
from .channels import REDUCTIONS, keeps_channels
from .judging import find_judged
from .layers import Layer
from .sites import is_real, real_uses, trained_grid

Sensitivities: TypeAlias = dict[Value | Op, Array]
"""That of a layer's op is of its sums, before the activation."""

WHITE, STEADY = 0, 1

_SMOOTH_SHARE = 0.3
_ROWS = 96
_ITERATIONS = 4  # of a loop, through which an error is followed
_USUAL_DEPTH = 64  # of a matrix product whose sizes are all unknown


def find_sensitivities(
    module: Module, statistics: Mapping[Value, Statistics], layers: Mapping[Op, Layer]
) -> Sensitivities:
    statistics = {value: seen for value, seen in statistics.items() if len(seen.rows)}
    flow = _Flow(statistics, layers)
    seeds = [judged.use.value for judged in find_judged(module)]
    for op in module.walk():
        is_end = op.block is not None and op.block.parent is None if op.definition is YIELD else not op.results
        is_test = op.results and not any(map(is_real, op.results)) and not op.definition.measure
        if is_end or (is_test and not op.regions and not trained_grid(op)):
            seeds += [use.value for use in real_uses(op)]
    pending: Sensitivities = {}
    with np.errstate(all="ignore"):
        for value in dict.fromkeys(seeds):
            if value in statistics and (power := flow.power(value)) > 0:
                flow.add(pending, value, np.full((2, channels_of(value)), 1 / (power * channels_of(value))))
        for function in module.functions.values():
            flow.sweep(function.body, pending)
    return flow.totals


def of_rounding(sensitivity: Array) -> Array:
    """By channel. Rounding errors are not quite white: where the data is smooth, neighbours err alike."""
    return sensitivity[WHITE] + _SMOOTH_SHARE * sensitivity[STEADY]


def of_clipping(sensitivity: Array) -> Array:
    """By channel. Clipping errs in one direction, but in few places."""
    return np.sqrt(sensitivity[WHITE] * np.maximum(sensitivity[WHITE], sensitivity[STEADY]))


def harm(sensitivity: Array, errors: Array) -> float:
    """Of errors [rows, channels]."""
    if not len(errors):
        return 0.0
    errors = np.nan_to_num(errors, nan=0, posinf=0, neginf=0).astype(np.float64)
    mean = errors.mean(0)
    variance = np.square(errors).mean(0) - mean**2
    # The mean of few errors is itself mostly noise.
    steady = np.maximum(mean**2 - variance / len(errors), 0)
    return float(sensitivity[WHITE] @ (variance + mean**2 - steady) + sensitivity[STEADY] @ steady)


class _Flow:
    def __init__(self, statistics: Mapping[Value, Statistics], layers: Mapping[Op, Layer]) -> None:
        self.totals: Sensitivities = {}
        self._statistics = statistics
        self._layers = layers

    def add(self, pending: Sensitivities, value: Value, sensitivity: Array) -> None:
        fitted = np.nan_to_num(_fitted(sensitivity, channels_of(value)), nan=0, posinf=1e30)
        for table in (pending, self.totals):
            table[value] = table[value] + fitted if value in table else fitted

    def sweep(self, block: Block, pending: Sensitivities) -> None:
        """Hand what is pending for the block's results back to its arguments and captures."""
        for op in reversed(block.ops()):
            given = {result: pending.pop(result) for result in op.results if result in pending}
            if given and op.regions:
                self._through_regions(op, [given.get(result) for result in op.results], pending)
            elif given:
                for operand, sensitivity in self._through(op, given):
                    self.add(pending, operand, sensitivity)

    def _through_regions(self, op: Op, carried: list[Array | None], pending: Sensitivities) -> None:
        is_loop = op.definition is WHILE
        for region in [op.regions[1]] * _ITERATIONS if is_loop else op.regions:
            for value, sensitivity in zip(region.results, carried, strict=True):
                if sensitivity is not None:
                    self.add(pending, value, sensitivity)
            self.sweep(region, pending)
            if is_loop:
                carried = [pending.pop(argument, None) for argument in region.arguments]
                for initial, sensitivity in zip(op.operands, carried, strict=True):
                    if sensitivity is not None:
                        self.add(pending, initial, sensitivity / _ITERATIONS)

    def _through(self, op: Op, given: Mapping[Value, Array]) -> Iterator[tuple[Value, Array]]:
        operands = [use.value for use in real_uses(op)]
        result, after = next(iter(given.items()))
        if op.definition in (tfl.quantize, tfl.dequantize):
            yield op.data, after
        elif not all(x.constant.size if x.constant else x in self._statistics for x in (*operands, *given)):
            return
        elif layer := self._layers.get(op):
            after = self._before_activation(op, after)
            self.totals[op] = self.totals.get(op, 0) + after
            yield layer.input, _through_layer(layer, after)
        elif op.definition is tfl.add or op.definition is tfl.sub:
            after = self._before_activation(op, after)
            yield from ((x, self._through_broadcast(x, result, after)) for x in operands)
        elif op.definition.elementwise and op.definition.fold and len(operands) == len(op.operands):
            for x in dict.fromkeys(operands):
                yield (
                    x,
                    self._through_broadcast(
                        x, result, _through_slopes(self._slopes(op, x) * self._emphasis(result), after)
                    ),
                )
        elif op.definition is tfl.softmax:
            chances = self._statistics[result].some_rows(_ROWS)
            yield op.data, np.tile(after[WHITE] * (chances**2 * (1 - chances)).mean(0) * op.attrs["beta"] ** 2, (2, 1))
        elif op.definition is tfl.batch_matmul and op.operands[0] is op.operands[1] and channels_of(result) == 1:
            yield (
                op.data,
                after * 4 * np.mean(self._rows(result) * np.square(self._emphasis(result))),
            )  # sums of squares
        elif op.definition is tfl.batch_matmul:
            for x, other in (op.operands, op.operands[::-1]):
                yield x, after.sum(1, keepdims=True) * self._depth(op) * self.power(other)
        else:
            yield from self._through_rearrangement(op, operands, given)

    def _through_rearrangement(
        self, op: Op, operands: list[Value], given: Mapping[Value, Array]
    ) -> Iterator[tuple[Value, Array]]:
        kernel = op.definition.kernel
        is_move = op.definition.moves_data or bool(kernel and kernel.integer and kernel.integer.keeps_scale)
        for result, after in given.items():
            start = 0
            for x in operands:
                ratio = self._size(x) / self._size(result)
                if op.definition is tfl.concatenation and sum(map(channels_of, operands)) == channels_of(result):
                    yield x, after[:, start : (start := start + channels_of(x))]
                    continue
                before = after if keeps_channels(op, x, result) else after.sum(1, keepdims=True)
                if op.definition in (tfl.mean, tfl.average_pool_2d):
                    across = 1 if before is after else channels_of(x) / channels_of(result)
                    yield x, before * [[1 / ratio], [1 / max(across, 1)]]
                elif op.definition is tfl.sum:
                    yield x, before * [[ratio], [ratio**2 if before is after else ratio]]
                elif is_move or op.definition in REDUCTIONS:
                    yield x, before * (min(ratio, 1) if op.definition in (tfl.concatenation, tfl.pack) else 1)
                else:  # for want of more, it is taken to keep the ratio of signal to noise
                    yield x, before * self.power(result) / self.power(x)

    def _before_activation(self, op: Op, after: Array) -> Array:
        bounds = ACTIVATION_BOUNDS.get(op.attrs.get("fused_activation_function", ""))
        if bounds is None:
            return after
        rows = self._statistics[op.result].rows
        passes = (rows > bounds[0]) & (rows < (bounds[1] or np.inf))
        share = (passes.sum(0) + 1) / (len(rows) + 1)
        return np.stack([after[WHITE] * share, after[STEADY] * share**2 + after[WHITE] * share * (1 - share)])

    def _through_broadcast(self, x: Value, result: Value, after: Array) -> Array:
        """An error in one element of `x` is the same in all the rows that it is spread over."""
        rows = self._size(x) / channels_of(x), self._size(result) / channels_of(result)
        return after[[STEADY, STEADY]] if rows[0] * 1.5 < rows[1] and rows[0] < 2 else after

    def _emphasis(self, value: Value) -> Array | float:
        """For each row. One positive number for a row is mostly a scale, whose relative error is what counts."""
        rows = self._rows(value)
        if rows.shape[1] > 1 or not rows.min(initial=1) > 0:
            return 1.0
        inverses = 1 / rows.astype(np.float64)
        return inverses / np.sqrt(np.square(inverses).mean())

    def _slopes(self, op: Op, x: Value) -> Array:
        """Of an elementwise op's result along `x`, [rows, channels]."""
        count = len(self._rows(op.result))
        rows = [_cycled(self._rows(operand), count) for operand in op.operands]
        if op.definition is tfl.mul and op.attrs["fused_activation_function"] == "NONE":
            return sum(rows[1 - index] for index, operand in enumerate(op.operands) if operand is x)  # pyright: ignore[reportReturnType]
        own = rows[op.operands.index(x)]
        step = np.maximum(np.abs(own) * 1e-2, np.abs(own).mean() * 1e-4 + 1e-30)
        moved = [own + step if operand is x else each for operand, each in zip(op.operands, rows, strict=True)]
        return np.nan_to_num((evaluate(op, moved)[0] - evaluate(op, rows)[0]) / step, nan=0, posinf=0, neginf=0)

    def _rows(self, value: Value) -> Array:
        if value.constant is None:
            return self._statistics[value].some_rows(_ROWS)
        rows = value.constant.load().reshape(-1, channels_of(value))
        return rows[:: -(-len(rows) // _ROWS) or 1]

    def _size(self, value: Value) -> float:
        if value.constant is not None:
            return max(value.constant.size, 1)
        return self._statistics[value].rows_per_run * channels_of(value)

    def power(self, value: Value) -> float:
        rows = self._rows(value) if value.constant else self._statistics[value].trimmed(self._rows(value))
        return np.square(rows, dtype=np.float64).mean() if rows.size else np.float64(0)

    def _depth(self, op: Op) -> float:
        """The number of terms in each sum of a matrix product."""
        x, y = op.operands
        depth, rows, columns = x.shape[-2 if op.attrs["adj_x"] else -1], *op.result.shape[-2:]
        if isinstance(depth, int):
            return depth
        for operand, size in ((x, columns), (y, rows)):
            if isinstance(size, int):
                return max(self._size(operand) * size / self._size(op.result), 1)
        return _USUAL_DEPTH


def _through_layer(layer: Layer, after: Array) -> Array:
    matrix = layer.matrix()
    squares = np.einsum("otd,otd->od", matrix, matrix)
    sums = squares if matrix.shape[1] == 1 else np.square(matrix.sum(1))
    # In float32, which spares a copy of the weights, and so about 1.
    unit = after.max() or 1
    white, steady = (after / unit).astype(np.float32)
    return np.stack([layer.back(white, squares), layer.back(steady, sums)]).astype(np.float64) * unit


def _through_slopes(slopes: Array, after: Array) -> Array:
    mean, square = slopes.mean(0, np.float64), np.square(slopes, dtype=np.float64).mean(0)
    if len(mean) not in (1, after.shape[1]):
        mean, square = mean.mean(), square.mean()
    return np.stack([after[WHITE] * square, after[STEADY] * mean**2 + after[WHITE] * np.maximum(square - mean**2, 0)])


def _cycled(rows: Array, count: int) -> Array:
    return rows if len(rows) in (1, count) else rows[np.arange(count) % len(rows)]


def _fitted(sensitivity: Array, channels: int) -> Array:
    if sensitivity.shape[1] == channels:
        return sensitivity
    return np.repeat(sensitivity.sum(1, keepdims=True) / channels, channels, 1)
