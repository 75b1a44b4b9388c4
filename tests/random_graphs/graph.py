"""Growing a graph, one motif at a time.

Each step is run in eager TensorFlow as it is added, at two sizes of every unknown dimension. A step that TensorFlow
refuses is dropped, so a motif need only be right most of the time. Two rules keep rounding from raising false alarms:
a discontinuous op takes only `exact` tensors, and a step is dropped if it amplifies noise that stands in for rounding.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

TOLERANCE = 1e-4  # of a tensor's scale, which is its largest magnitude and at least 1
_NOISE = 5e-7
_MAX_MAGNITUDE = 300
_MAX_ELEMENTS = 6000
RUNS = (0, 1)

FLOAT = ("float32",)
BOOL = ("bool",)
SIGNED = ("int32", "int32", "int64", "int64", "int8", "int16")
INTEGER = (*SIGNED, "uint8", "uint16", "uint32")
NUMBER = FLOAT * 12 + INTEGER
ANY = NUMBER + BOOL * 2

MOTIFS = []


def motif(function=None, *, weight=1):
    """List a function that adds a step or a few to the Graph that it is given."""
    if function is None:
        return lambda function: motif(function, weight=weight)
    MOTIFS.append((function, weight))
    return function


class Dropped(Exception):
    """The motif does not fit what it picked."""


class Step(NamedTuple):
    motif: str
    function: Callable
    operands: tuple


class Tensor:
    """An input if it has no step, or else result `index` of that step."""

    def __init__(self, runs, noisy, traced, exact, step=None, index=0):
        self.runs = runs  # its value in each run
        self.noisy = noisy  # the same, with noise added by each inexact step on the way
        self.traced = traced
        self.exact = exact  # any right converter gives just these bits
        self.step, self.index = step, index
        self.dtype = runs[0].dtype.name
        self.shape = traced.shape.as_list()  # with None where TensorFlow does not know the size
        self.rank = len(self.shape)
        self.sizes = list(zip(runs[0].shape, runs[1].shape, strict=True))  # of each axis, in each run


def scale_of(array):
    return max(1.0, float(np.abs(array).max(initial=0)))


class Graph(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numpy = np.random.default_rng(seed)
        self.tensors = []
        self.outputs = []
        self.motif = ""
        self.options = {}  # of the conversion
        self._traced = tf.Graph()
        self._unknown_sizes = [tuple(self.sample([1, 2, 3, 4, 5, 6], 2)) for _ in range(self.choice([0, 0, 1, 2, 3]))]

    def chance(self, probability):
        return self.random() < probability

    def axis(self, x, extra=0):
        """Counted from either end."""
        return self.randrange(-x.rank - extra, x.rank + extra)

    def axes(self, x):
        return [axis - self.choice([0, x.rank]) for axis in self.sample(range(x.rank), self.randint(1, x.rank))]

    def known(self, x, axis):
        if x.shape[axis] is None:
            raise Dropped
        return x.shape[axis]

    def array(self, shape, dtype="float32", low=-2, high=2):
        """Floats are multiples of 1/16, so that there are ties. Integers at times span their dtype."""
        if dtype == "bool":
            return np.asarray(self.numpy.random(shape) < 0.5)
        if dtype == "float32":
            return np.asarray(self.numpy.integers(low * 16, high * 16, shape, endpoint=True) / 16, dtype)
        info = np.iinfo(dtype)
        low, high = (info.min + 1, info.max) if self.chance(0.25) else (max(info.min, -9), 9)
        return np.asarray(self.numpy.integers(low, high, shape, dtype, endpoint=True))

    def weights(self, *shape):
        """Scaled so that a layer keeps its input's magnitude. The last axis is that of the outputs."""
        return self.numpy.normal(0, np.prod(shape[:-1]) ** -0.5 if shape[1:] else 0.5, shape).astype(np.float32)

    def input(self, dtype, sizes):
        """`sizes` has a pair for each axis. Where the two differ, and now and then where not, the size is unknown."""
        runs = [self.array([size[run] for size in sizes], dtype) for run in RUNS]
        shape = [a if a == b and not (self._unknown_sizes and self.chance(0.03)) else None for a, b in sizes]
        with self._traced.as_default():
            self.tensors.append(Tensor(runs, runs, tf.compat.v1.placeholder(dtype, shape), exact=True))
        return self.tensors[-1]

    def constant(self, array):
        return self.apply(lambda: tf.constant(array), exact=True)

    def pick(self, dtypes=ANY, ranks=(0, 9), exact=False):
        """An earlier tensor, most often a recent one, or else a new input."""
        low, high = (ranks, ranks) if isinstance(ranks, int) else ranks
        fitting = [x for x in self.tensors if x.dtype in dtypes and low <= x.rank <= high and (x.exact or not exact)]
        fitting = [x for x in fitting if x.step is None or x.step.operands]
        if fitting and self.chance(0.93):
            return fitting[-1] if self.chance(0.6) else self.choice(fitting)
        rank = min(max(self.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 6, 7, 8, 9]), low), high)
        known = [(size, size) for size in ([1, 2, 3, 4, 4, 6, 8] if rank < 5 else [1, 2, 2, 3])]
        sizes = [
            self.choice(self._unknown_sizes if self._unknown_sizes and self.chance(0.3) else known) for _ in range(rank)
        ]
        if max(np.prod(sizes, axis=0, initial=1).flat, default=1) > _MAX_ELEMENTS:
            raise Dropped
        return self.input(self.choice(dtypes), sizes)

    def partner(self, x, dtype=None, exact=False):
        """An earlier tensor, a constant or a new input that broadcasts with `x`."""
        dtype = dtype or x.dtype

        def broadcasts(y):
            pairs = zip(reversed(x.sizes), reversed(y.sizes), strict=False)
            return all(a[run] == b[run] or 1 in (a[run], b[run]) for a, b in pairs for run in RUNS)

        fitting = [y for y in self.tensors if y.dtype == dtype and (y.exact or not exact) and broadcasts(y)]
        if fitting and self.chance(0.4):
            return self.choice(fitting)
        sizes = x.sizes[self.choice([0, 0, max(x.rank - 1, 0), x.rank, self.randint(0, x.rank)]) :]
        sizes = [
            (1, 1) if self.chance(0.35) else (2, 2) if size == (1, 1) and self.chance(0.3) else size for size in sizes
        ]
        if len(sizes) == x.rank < 9 and self.chance(0.15):
            sizes.insert(0, self.choice([(1, 1), (2, 2)]))
        if self.chance(0.6):
            return self.constant(self.array([a if a == b else 1 for a, b in sizes], dtype))
        return self.input(dtype, [(a, 1) if a != b and self.chance(0.2) else (a, b) for a, b in sizes])

    def apply(self, function, *operands, exact=False):
        """Add `function(*operands)` and return its tensor or tensors. With `exact`, the function rounds nothing."""
        try:
            runs = [_call(function, [x.runs[run] for x in operands]) for run in RUNS]
            is_noisy = not all(x.exact for x in operands)
            noisy = [_call(function, [x.noisy[run] for x in operands]) for run in RUNS] if is_noisy else runs
            with self._traced.as_default():
                traced = tf.nest.flatten(function(*[x.traced for x in operands]))
        except (tf.errors.OpError, ValueError, TypeError, IndexError, ZeroDivisionError) as refusal:
            raise Dropped from refusal
        step, results = Step(self.motif, function, operands), []
        for index, symbol in enumerate(traced):
            values, shaken = [each[index] for each in runs], [each[index] for each in noisy]
            is_exact = values[0].dtype.kind != "f" or (exact and not is_noisy)
            if symbol.shape.rank is None or not all(map(_is_tame, values, shaken)):
                raise Dropped
            if not all(symbol.shape.is_compatible_with(value.shape) for value in values):
                raise Dropped  # oneDNN answers a window that is larger than its image with the image
            if 0 in (values[0].size, values[1].size) and not symbol.shape.is_fully_defined():
                raise Dropped  # many kernels fail on a tensor that turns out empty only at run time
            shaken = shaken if exact or is_exact else list(map(self._shake, shaken))
            results.append(Tensor(values, shaken, symbol, is_exact, step, index))
        self.tensors += results
        return results[0] if len(results) == 1 else results

    def _shake(self, array):
        return np.asarray(array + self.numpy.uniform(-1, 1, array.shape) * _NOISE * scale_of(array), array.dtype)


def _call(function, arrays):
    return [np.asarray(result) for result in tf.nest.flatten(function(*map(tf.constant, arrays)))]


def _is_tame(value, noisy):
    if value.size > _MAX_ELEMENTS or value.ndim > 9 or value.shape != noisy.shape:
        return False
    if value.dtype.kind != "f":
        return np.array_equal(value, noisy)
    is_bounded = (np.abs(value) <= _MAX_MAGNITUDE).all()
    return is_bounded and (np.abs(value - noisy) <= TOLERANCE / 8 * scale_of(value)).all()


def generate(seed, **options):
    graph = Graph(seed)
    graph.options = options
    functions, weights = zip(*MOTIFS, strict=True)
    wanted = graph.randint(2, 12)
    while wanted:
        [function] = graph.choices(functions, weights)
        graph.motif, count = function.__name__, len(graph.tensors)
        try:
            function(graph)
            wanted -= 1
        except Dropped:
            del graph.tensors[count:]
    used = {operand for x in graph.tensors if x.step for operand in x.step.operands}
    graph.outputs = [x for x in graph.tensors if x.step and (x not in used or graph.chance(0.06))]
    return graph
