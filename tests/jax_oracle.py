"""Export a JAX function, convert it, run the result in LiteRT, and compare with JAX."""

import jax
import numpy as np
import tensorflow as tf
from jax import export
from oracle import convert_function
from tensorflow.compiler.tf2xla.python import xla

jax.config.update("jax_disable_most_optimizations", True)  # the references compile three times faster


def exported(function, inputs, symbolic=(), platforms=None):
    """`symbolic` has a shape such as "b, ..." for each of the first inputs."""
    scope = export.SymbolicScope()
    shapes = [
        export.symbolic_shape(symbolic[index] if index < len(symbolic) else None, like=x.shape, scope=scope)
        for index, x in enumerate(inputs)
    ]
    specs = [jax.ShapeDtypeStruct(shape, x.dtype) for shape, x in zip(shapes, inputs, strict=True)]
    flat = jax.jit(lambda *arguments: jax.tree.leaves(function(*arguments)), keep_unused=True)
    return export.export(flat, platforms=platforms)(*specs)


def call_module(module, inputs, results, unknown=(), platforms=("CPU",), **options):
    """Convert a graph of one XlaCallModule, which holds bytecode or text."""

    def call(*operands):
        shapes = [[dim if isinstance(dim, int) else None for dim in result.shape] for result in results]
        dtypes = [tf.as_dtype(result.dtype) for result in results]
        return xla.call_module(operands, version=9, module=module, Tout=dtypes, Sout=shapes, platforms=platforms)

    return convert_function(call, *inputs, unknown=unknown, **options)


def convert_jax(function, *inputs, symbolic=(), as_text=False, platforms=None, **options):
    program = exported(function, inputs, symbolic, platforms)
    unknown = [
        (index, axis)
        for index, spec in enumerate(program.in_avals)
        for axis, dim in enumerate(spec.shape)
        if not isinstance(dim, int)
    ]
    module = program.mlir_module() if as_text else bytes(program.mlir_module_serialized)
    names = [name.upper() for name in program.platforms]
    return call_module(module, inputs, program.out_avals, unknown, names, **options)


def check_jax(files, function, *inputs, **tolerances):
    results = jax.tree.leaves(jax.jit(function)(*inputs))
    expected = {f"y{index}": np.asarray(result) for index, result in enumerate(results)}
    for converted in files:
        converted.check({f"x{index}": x for index, x in enumerate(inputs)}, expected, **tolerances)


def assert_converts(function, *inputs, rtol=2e-5, atol=2e-5, **options):
    converted = convert_jax(function, *inputs, **options)
    check_jax([converted], function, *inputs, rtol=rtol, atol=atol)
    return converted
