"""Converting a graph and running it, and cutting one that fails down to its cause."""

import inspect
from functools import partial

import isolated
import numpy as np
import target_runtimes
import tensorflow as tf
from oracle import convert_graph
from tflc.converter.errors import TflcError
from tflc.converter.formats.tensorflow import InputTensor, Selection
from tflc.converter.ir import ShapeAttr

from .graph import RUNS, TOLERANCE, scale_of


def _needed(graph, outputs, cuts):
    """The inputs, and the computed tensors in order. A tensor among `cuts` is made an input."""
    needed = set(outputs)
    for x in reversed(graph.tensors):
        if x in needed and x.step and x not in cuts:
            needed.update(x.step.operands)
    tensors = [x for x in graph.tensors if x in needed]
    inputs = [x for x in tensors if x.step is None or x in cuts]
    return inputs or graph.tensors[:1], [x for x in tensors if x not in inputs]


def _convert(inputs, computed, outputs, options):
    with tf.Graph().as_default() as traced:
        symbols = {x: tf.compat.v1.placeholder(x.dtype, x.shape, f"x{index}") for index, x in enumerate(inputs)}
        results = {}
        for x in computed:
            if x.step not in results:
                results[x.step] = tf.nest.flatten(x.step.function(*map(symbols.get, x.step.operands)))
            symbols[x] = results[x.step][x.index]
        names = [tf.identity(symbols[x], name=f"y{index}").op.name for index, x in enumerate(outputs)]
    shapes = [ShapeAttr(x.runs[0].shape) if options.get("target") == "micro" else None for x in inputs]
    selection = Selection(inputs=[InputTensor(f"x{n}", shape) for n, shape in enumerate(shapes)], outputs=names)
    return convert_graph(traced.as_graph_def(), selection, **options)


def fault_in(graph, outputs=None, cuts=()):
    """How the conversion goes wrong, if it does: a kind of fault, a colon, and details. A refusal is a fault."""
    outputs = outputs or graph.outputs
    inputs, computed = _needed(graph, outputs, cuts)
    try:
        converted = _convert(inputs, computed, outputs, graph.options)
    except TflcError as error:
        return f"{type(error).__name__}: {error}"
    runtime = target_runtimes.runtime_for(graph.options)
    is_micro = runtime == target_runtimes.MICRO
    runs = (0, 0) if is_micro else (*RUNS, RUNS[0])  # back to the first sizes, which shows what a run leaves behind
    feeds = [{f"x{index}": x.runs[run] for index, x in enumerate(inputs)} for run in runs]
    if is_micro and any(x.dtype == "int64" and (x.runs[0] != x.runs[0].astype(np.int32)).any() for x in inputs):
        return None  # that input is int32 now, and cannot hold these numbers
    if runtime and any(x.dtype == "uint16" for x in (*inputs, *outputs)):
        return None  # these runtimes' Python packages cannot pass such a tensor
    for xnnpack in (False,) if is_micro else (False, True):
        try:
            answers = (partial(target_runtimes.run, runtime) if runtime else isolated.run)(
                converted.content, feeds, xnnpack
            )
        except isolated.RuntimeFailure as failure:
            return f"the runtime failed: {failure}"
        for call, (run, answer) in enumerate(zip(runs, answers, strict=True)):
            for index, x in enumerate(outputs):
                got = answer[f"y{index}"].astype(np.int64) if is_micro and x.dtype == "int64" else answer[f"y{index}"]
                if difference := _difference(got, x.runs[run], x.exact):
                    return f"wrong answer: output {index}, call {call + 1}, XNNPACK {xnnpack}, {difference}"
    return None


def _difference(got, want, exact):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    wrong = got != want if exact else ~(np.abs(got - want) <= TOLERANCE * scale_of(want))
    return f"{got[wrong][:4]} for {want[wrong][:4]}, in {wrong.sum()} of {want.size}" if wrong.any() else None


def shrink(graph, fault):
    """As few outputs and as many cuts as still give this kind of fault."""

    def still_fails(outputs, cuts):
        return (fault_in(graph, outputs, cuts) or "").partition(":")[0] == fault.partition(":")[0]

    outputs = next(([x] for x in graph.tensors if x.step and still_fails([x], ())), graph.outputs)
    for x in outputs:
        if (rest := [y for y in outputs if y is not x]) and still_fails(rest, ()):
            outputs = rest
    cuts = []
    for x in reversed(graph.tensors):
        if x not in outputs and x in _needed(graph, outputs, cuts)[1] and still_fails(outputs, [*cuts, x]):
            cuts.append(x)
    return outputs, cuts


def describe(graph, outputs=None, cuts=()):
    """A line for each tensor, with what its motif chose."""
    outputs = outputs or graph.outputs
    inputs, computed = _needed(graph, outputs, cuts)
    names = {x: f"t{index}" for index, x in enumerate(inputs + computed)}
    lines = []
    for x, name in names.items():
        source = "input"
        if x not in inputs:
            function = x.step.function
            chosen = inspect.getclosurevars(function).nonlocals if function.__name__ == "<lambda>" else {"op": function}
            arguments = [*map(names.get, x.step.operands), *(f"{key}={_short(each)}" for key, each in chosen.items())]
            source = f"{x.step.motif}({', '.join(arguments)})"
        shape = ",".join(
            f"{a}|{b}" if size is None else str(size) for size, (a, b) in zip(x.shape, x.sizes, strict=True)
        )
        lines.append(f"  {name}: {x.dtype}[{shape}] = {source}")
    return "\n".join([*lines, f"  return {', '.join(map(names.get, outputs))}"])


def _short(choice):
    if isinstance(choice, np.ndarray):
        return choice.tolist() if choice.size <= 6 else f"array{list(choice.shape)}"
    if getattr(choice, "__name__", "") == "<lambda>":
        return f"line {choice.__code__.co_firstlineno}"
    return getattr(choice, "__name__", choice)
