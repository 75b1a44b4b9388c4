"""Quantized StableHLO, against its definition in numpy, and the tf.UniformQuantize family, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Converted, assert_converts, convert_function, convert_path, random
from tflc.converter.errors import ModelError

IN, OUT = (0.02, -3), (0.11, 5)
SCALES = np.float32([0.01, 0.02, 0.005, 0.015])


def typed(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def uniform(storage, scale, zero_point=0, axis=None):
    if axis is None:
        return f"!quant.uniform<{storage}:f32, {scale:.9e}:{zero_point}>"
    return f"!quant.uniform<{storage}:f32:{axis}, {{{','.join(f'{each:.9e}' for each in scale)}}}>"


def constant(array, element):
    stored = typed(array.shape, f"i{8 * array.itemsize}")
    return f"stablehlo.constant() {{value = dense<{array.tolist()}> : {stored}}} : () -> {typed(array.shape, element)}"


def rounded(x, scale, zero_point, low=-128, high=127):
    return (np.clip(np.rint(x / np.float32(scale)) + zero_point, low, high) - zero_point) * np.float32(scale)


def convert_text(tmp_path, text, **options) -> Converted:
    (tmp_path / "model.mlir").write_text(text)
    return convert_path(tmp_path / "model.mlir", **options)


def check(converted, x, expected, steps):
    """Kernels round ties and multipliers in their own ways, so few elements may be off, and by one step."""
    for interpreter in converted.interpreters():
        [got] = interpreter.get_signature_runner()(input_0=x).values()
        errors = np.abs(got.astype(np.float32) - expected) / steps
        assert errors.max() < 1.01 and (errors > 0.01).mean() < 0.05


def convolution(layouts, window, groups=1):
    counts = f"batch_group_count = 1 : i64, feature_group_count = {groups} : i64"
    return f"stablehlo.convolution(%q, %w) dim_numbers = {layouts}, window = {{{window}}} {{{counts}}}"


NHWC, NCHW = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]", "[b, f, 0, 1]x[0, 1, i, o]->[b, f, 0, 1]"
LAYERS = {
    "CONV_2D": (
        convolution(NHWC, "pad = [[1, 1], [1, 1]]"), (2, 5, 5, 3), (3, 3, 3, 4), -1,
        lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"),
    ),
    "CONV_2D, padded": (
        convolution(NHWC, "stride = [2, 2], pad = [[2, 0], [0, 1]]"), (2, 5, 5, 3), (3, 3, 3, 4), -1,
        lambda x, w: tf.nn.conv2d(x, w, 2, [[0, 0], [2, 0], [0, 1], [0, 0]]),
    ),
    "CONV_2D, channels first": (
        convolution(NCHW, ""), (2, 3, 5, 5), (3, 3, 3, 4), 1,
        lambda x, w: tf.transpose(tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), w, 1, "VALID"), [0, 3, 1, 2]),
    ),
    "DEPTHWISE_CONV_2D": (
        convolution(NHWC, "", 4), (2, 5, 5, 4), (3, 3, 1, 4), -1,
        lambda x, w: tf.nn.depthwise_conv2d(x, w.reshape(3, 3, 4, 1), [1] * 4, "VALID"),
    ),
    "TRANSPOSE_CONV": (
        convolution(NHWC, "pad = [[2, 1], [2, 1]], lhs_dilate = [2, 2]"), (2, 3, 3, 3), (3, 3, 3, 4), -1,
        lambda x, w: tf.nn.conv2d_transpose(x, w[::-1, ::-1].swapaxes(2, 3), [2, 6, 6, 4], 2),
    ),
    "FULLY_CONNECTED": ("stablehlo.dot_general %q, %w, contracting_dims = [2] x [0]", (2, 9, 8), (8, 4), -1, np.matmul),
}  # fmt: skip


@pytest.mark.parametrize("is_per_channel", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_layer_with_bias_and_relu_is_one_integer_op(tmp_path, name, is_per_channel):
    op, shape, filter_shape, axis, compute = LAYERS[name]
    x, weights = random(*shape), random(*filter_shape, dtype=np.int8, low=-127, high=127)
    bias, scales = np.int32([3000, -2000, 0, 777]), SCALES if is_per_channel else SCALES[0]
    y = np.asarray(compute(rounded(x, *IN), weights * scales))
    axis %= y.ndim
    y = y + (bias * scales * IN[0]).reshape(-1, *[1] * (y.ndim - 1 - axis))

    def wide(along):
        return uniform("i32", scales * np.float32(IN[0]), axis=along if is_per_channel else None)

    stored = uniform("i8<-127:127>", scales, axis=weights.ndim - 1 if is_per_channel else None)
    real, result = typed(shape, "f32"), typed(y.shape, "f32")
    first, sums, last = (
        typed(shape, uniform("i8", *IN)),
        typed(y.shape, wide(axis)),
        typed(y.shape, uniform("i8", *OUT)),
    )
    text = f"""func.func @main(%x: {real}) -> {result} {{
      %w = {constant(weights, stored)}
      %b = {constant(bias, wide(0))}
      %zero = {constant(np.int8(OUT[1]), uniform("i8", *OUT))}
      %q = stablehlo.uniform_quantize %x : ({real}) -> {first}
      %0 = {op} : ({first}, {typed(filter_shape, stored)}) -> {sums}
      %1 = stablehlo.broadcast_in_dim %b, dims = [{axis}] : ({typed([4], wide(0))}) -> {sums}
      %2 = stablehlo.add %0, %1 : {sums}
      %3 = stablehlo.uniform_quantize %2 : ({sums}) -> {last}
      %4 = stablehlo.broadcast_in_dim %zero, dims = [] : ({typed([], uniform("i8", *OUT))}) -> {last}
      %5 = stablehlo.maximum %3, %4 : {last}
      %6 = stablehlo.uniform_dequantize %5 : ({last}) -> {result}
      return %6 : {result}
    }}"""
    converted = convert_text(tmp_path, text)
    ops = {kind: count for kind, count in converted.ops.items() if kind not in ("PAD", "TRANSPOSE")}
    assert ops == {"QUANTIZE": 1, name.partition(",")[0]: 1, "DEQUANTIZE": 1}
    check(converted, x, np.maximum(rounded(y, *OUT), 0), OUT[0])


@pytest.mark.parametrize(("storage", "zero_point"), [("i8", 0), ("i8", 9), ("i4", 0)])
def test_weight_only_keeps_weights_small_and_computes_in_float(tmp_path, storage, zero_point):
    x, weights = random(3, 64), random(64, 64, dtype=np.int8, low=-7, high=7)
    stored = uniform(storage, 0.05, zero_point)
    text = f"""func.func @main(%x: tensor<3x64xf32>) -> tensor<3x64xf32> {{
      %w = {constant(weights, stored).replace("xi8>", f"x{storage}>")}
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (tensor<3x64xf32>, {typed(weights.shape, stored)}) -> tensor<3x64xf32>
      return %0 : tensor<3x64xf32>
    }}"""
    converted = convert_text(tmp_path, text)
    assert len(converted.content) < 1.5 * weights.size
    converted.check({"input_0": x}, {"output_0": x @ ((weights - zero_point) * np.float32(0.05))}, atol=1e-4)


@pytest.mark.parametrize("storage", ["i8", "u8"])
def test_quantized_inputs_and_outputs_keep_their_types(tmp_path, storage):
    dtype, offset = (np.int8, 0) if storage == "i8" else (np.uint8, 128)
    given = typed([8, 8], uniform(storage, IN[0], IN[1] + offset))
    result = typed([8, 8], uniform(storage, OUT[0], OUT[1] + offset))
    text = f"""func.func @main(%x: {given}) -> {result} {{
      %0 = stablehlo.transpose %x, dims = [1, 0] : ({given}) -> {given}
      %1 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : ({given}, {given}) -> {result}
      %2 = stablehlo.add %0, %1 : ({given}, {result}) -> {result}
      return %2 : {result}
    }}"""
    converted = convert_text(tmp_path, text)
    assert "DEQUANTIZE" not in converted.ops
    levels = random(8, 8, dtype=np.int32, low=-128, high=127)
    x = (levels - IN[1]) * np.float32(IN[0])
    y = rounded(x.T + rounded(x @ x, *OUT), *OUT)
    check(converted, (levels + offset).astype(dtype), np.rint(y / OUT[0]) + OUT[1] + offset, 1)


@pytest.mark.parametrize(
    ("element", "scale", "zero_point", "low", "high"),
    [
        (uniform("i8<-127:127>", 0.01), 0.01, 0, -127, 127),
        (uniform("i4", 0.2, 1), 0.2, 1, -8, 7),
        (uniform("i16", 1e-4), 1e-4, 0, -32768, 32767),
        (uniform("i32", 0.25, 2), 0.25, 2, -(2**31), 2**31),
        (uniform("i8", SCALES, axis=1), SCALES, 0, -128, 127),
    ],
)
def test_every_grid_rounds_and_saturates(tmp_path, element, scale, zero_point, low, high):
    text = f"""func.func @main(%x: tensor<30x4xf32>) -> tensor<30x4xf32> {{
      %0 = stablehlo.uniform_quantize %x : (tensor<30x4xf32>) -> tensor<30x4x{element}>
      %1 = stablehlo.uniform_dequantize %0 : (tensor<30x4x{element}>) -> tensor<30x4xf32>
      return %1 : tensor<30x4xf32>
    }}"""
    x = random(30, 4, low=-5, high=5)
    check(convert_text(tmp_path, text), x, rounded(x, scale, zero_point, low, high), scale)


@pytest.mark.parametrize(("start", "margin"), [(-128, 0), (-128, 1), (-128, 2), (20, 0)])
def test_max_pool_runs_in_int8_if_it_starts_from_the_lowest_level(tmp_path, start, margin):
    x, element = random(1, 5, 5, 3), uniform("i8", *IN)
    fill = (start - IN[1]) * np.float32(IN[0])
    padded = np.pad(rounded(x, *IN), [(0, 0), (0, margin), (0, margin), (0, 0)], constant_values=fill)
    y = np.maximum(tf.nn.max_pool2d(padded, 2, 1, "VALID"), fill)
    image, scalar, pooled = (typed(shape, element) for shape in (x.shape, (), y.shape))
    text = f"""func.func @main(%x: {typed(x.shape, "f32")}) -> {pooled} {{
      %start = {constant(np.int8(start), element)}
      %0 = stablehlo.uniform_quantize %x : ({typed(x.shape, "f32")}) -> {image}
      %1 = "stablehlo.reduce_window"(%0, %start) ({{
      ^bb0(%a: {scalar}, %b: {scalar}):
        %c = stablehlo.maximum %a, %b : {scalar}
        stablehlo.return %c : {scalar}
      }}) {{window_dimensions = array<i64: 1, 2, 2, 1>,
           padding = dense<[[0, 0], [0, {margin}], [0, {margin}], [0, 0]]> : tensor<4x2xi64>}}
        : ({image}, {scalar}) -> {pooled}
      return %1 : {pooled}
    }}"""
    converted = convert_text(tmp_path, text)
    check(converted, x, np.rint(y / IN[0]) + IN[1], 1)
    if start == -128:
        assert dict(converted.ops) == {"QUANTIZE": 1, "MAX_POOL_2D": 1} | ({"PADV2": 1} if margin == 2 else {})


def test_mask_saturates_at_the_lowest_level(tmp_path):
    element = typed([4], uniform("i8", *IN))
    text = f"""func.func @main(%x: tensor<4xf32>) -> {element} {{
      %mask = stablehlo.constant dense<[0.0, -1.0e9, 0.0, 1.0e9]> : tensor<4xf32>
      %0 = stablehlo.add %x, %mask : tensor<4xf32>
      %1 = stablehlo.uniform_quantize %0 : (tensor<4xf32>) -> {element}
      return %1 : {element}
    }}"""
    check(convert_text(tmp_path, text), np.float32([1, 1, -1, -1]), np.float32([47, -128, -53, 127]), 1)


def test_scales_for_blocks_are_refused(tmp_path):
    element = "!quant.uniform<i8:f32:{0:1, 1:2}, {{0.5, 0.25}, {1.0, 2.0}}>"
    text = f"""func.func @main() -> tensor<2x4xf32> {{
      %w = {constant(np.ones((2, 4), np.int8), element)}
      %0 = stablehlo.uniform_dequantize %w : ({typed([2, 4], element)}) -> tensor<2x4xf32>
      return %0 : tensor<2x4xf32>
    }}"""
    with pytest.raises(ModelError, match="not for each block"):
        convert_text(tmp_path, text)


def test_an_accumulator_cannot_be_an_output(tmp_path):
    wide = typed([2], uniform("i32", 0.5))
    text = f"""func.func @main(%x: tensor<2xf32>) -> {wide} {{
      %0 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> {wide}
      return %0 : {wide}
    }}"""
    with pytest.raises(ModelError, match="an output must have 8 or 16 bits"):
        convert_text(tmp_path, text)


def grid(prefix, scales, zero_points, bits=8, axis=-1):
    """The operands and attributes that state one tensor's quantization."""
    return {
        f"{prefix}scales": np.float32(scales),
        f"{prefix}zero_points": np.full(np.shape(scales), zero_points, np.int32),
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": -(2 ** (bits - 1)),
        f"{prefix}quantization_max_val": 2 ** (bits - 1) - 1,
    }


def stored(array, dtype):
    return tf.bitcast(np.asarray(array, dtype.name[1:]), dtype)


def tf_layer(x, kind, weights, channel_axis, weight_axis, **options):
    raw, steps = tf.raw_ops, SCALES * np.float32(IN[0])
    levels = raw.UniformQuantize(input=x, Tout=tf.qint8, **grid("", *IN))
    sums = getattr(raw, kind)(
        lhs=levels, rhs=stored(weights, tf.qint8), Tout=tf.qint32, **grid("lhs_", *IN),
        **grid("rhs_", SCALES, 0, axis=weight_axis), **grid("output_", steps, 0, 32, channel_axis), **options,
    )  # fmt: skip
    if channel_axis == len(x.shape) - 1:
        sums = raw.UniformQuantizedAdd(
            lhs=sums, rhs=stored([3000, -2000, 0, 777], tf.qint32), **grid("lhs_", steps, 0, 32, channel_axis),
            **grid("rhs_", steps, 0, 32, 0), **grid("output_", steps, 0, 32, channel_axis),
        )  # fmt: skip
    narrow = raw.UniformRequantize(
        input=sums, Tout=tf.qint8, **grid("input_", steps, 0, 32, channel_axis), **grid("output_", *OUT)
    )
    return raw.UniformDequantize(input=narrow, Tout=tf.float32, **grid("", *OUT))


CHANNELS_LAST = b"\x10\x03\x1a\x02\x01\x02\x20\x02\x28\x03\x32\x02\x00\x01\x40\x03\x4a\x02\x01\x02"


@pytest.mark.parametrize(
    ("builtin", "shape", "filter_shape", "axes", "options"),
    [
        ("FULLY_CONNECTED", (20, 8), (8, 4), (1, 1), {}),
        ("CONV_2D", (2, 3, 6, 5), (4, 3, 3, 2), (1, 0), {"padding": "SAME", "window_strides": [2, 1]}),
        ("CONV_2D", (2, 6, 5, 3), (3, 2, 3, 4), (3, 3), {"padding": "VALID", "dimension_numbers": CHANNELS_LAST}),
        ("TRANSPOSE_CONV", (2, 3, 4, 4), (4, 3, 3, 3), (1, 0), {"padding": "SAME", "lhs_dilation": [2, 2]}),
    ],
)
def test_tensorflow_layer_is_one_integer_op(builtin, shape, filter_shape, axes, options):
    kind = "UniformQuantizedConvolution" if options else "UniformQuantizedDot"
    x, weights = random(*shape), random(*filter_shape, dtype=np.int8, low=-127, high=127)
    converted = assert_converts(lambda x: tf_layer(x, kind, weights, *axes, **options), x, atol=1.01 * OUT[0])
    assert set(converted.ops) - {"TRANSPOSE", "SLICE"} == {"QUANTIZE", builtin, "DEQUANTIZE"}
    assert converted.ops["DEQUANTIZE"] == 1


def test_tensorflow_sum_and_clip_of_accumulators():
    def function(x):
        raw = tf.raw_ops
        left, right = (raw.UniformQuantize(input=x, Tout=tf.qint32, **grid("", scale, 3, 32)) for scale in (0.1, 0.03))
        total = raw.UniformQuantizedAdd(
            lhs=left,
            rhs=right,
            **grid("lhs_", 0.1, 3, 32),
            **grid("rhs_", 0.03, 3, 32),
            **grid("output_", 0.07, -2, 32),
        )
        bounds = {"min": stored(-20, tf.qint32), "max": stored(30, tf.qint32)}
        clipped = raw.UniformQuantizedClipByValue(operand=total, **bounds, **grid("", 0.07, -2, 32))
        return raw.UniformDequantize(input=clipped, Tout=tf.float32, **grid("", 0.07, -2, 32))

    assert_converts(function, random(4, 5))


def test_tensorflow_hybrid_product_keeps_its_input_exact():
    x, weights = random(3, 8), random(8, 4, dtype=np.int8, low=-127, high=127)

    def function(x):
        parameters = grid("rhs_", SCALES, 0, axis=1)
        return tf.raw_ops.UniformQuantizedDotHybrid(lhs=x, rhs=stored(weights, tf.qint8), Tout=tf.float32, **parameters)

    converted = convert_function(function, x)
    converted.check({"x0": x}, {"y0": x @ (weights * SCALES)})
    converted.check({"x0": x}, {"y0": function(x).numpy()}, atol=0.06)


def test_tensorflow_hybrid_convolution():
    x, weights = random(2, 3, 5, 5), random(4, 3, 2, 2, dtype=np.int8, low=-127, high=127)

    def function(x):
        window = {"padding": "EXPLICIT", "explicit_padding": [1, 0, 0, 2], "rhs_dilation": [2, 1]}
        return tf.raw_ops.UniformQuantizedConvolutionHybrid(
            lhs=x, rhs=stored(weights, tf.qint8), Tout=tf.float32, **grid("rhs_", SCALES, 2, axis=0), **window
        )

    assert_converts(function, x, atol=0.1)
