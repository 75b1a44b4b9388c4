"""StableHLO as a whole: what is recognised, how models come in, and what is refused."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from jax import lax
from jax.experimental import jax2tf
from jax.interpreters.mlir import make_ir_context
from jax_oracle import assert_converts, call_module, check_jax, convert_jax, exported
from jaxlib.mlir import ir
from oracle import convert_path, random
from pass_oracles import normal_form, ours, upstream
from tflc.converter.errors import ModelError
from tflc.converter.formats.mlir import to_text
from tflc.converter.formats.mlir.reader import parse_mlir
from tflc.converter.formats.tensorflow import InputTensor, Selection
from tflc.converter.ir import ShapeAttr

BATCH = ("b, ...",)
ROWS, IMAGE = random(2, 3, 8), random(2, 6, 6, 4)
GAIN, SHIFT, FILTER, WEIGHTS = random(4, low=0.5), random(4, seed=1), random(3, 3, 4, 4), random(8, 8)
NHWC = ("NHWC", "HWIO", "NHWC")


def normalized_convolution(x):
    y = lax.conv_general_dilated(x, FILTER, (2, 2), "SAME", dimension_numbers=NHWC)
    return jax.nn.relu6((y - SHIFT) * lax.rsqrt(GAIN + 1e-3) * GAIN + SHIFT)


def channels_first(x):
    return jax.nn.relu(lax.conv(x.transpose(0, 3, 1, 2), FILTER.T, (1, 1), "SAME") + SHIFT[:, None, None])


def average_pool(x, divisor=None):
    def summed(x):
        return lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    return summed(x) / (divisor or summed(jnp.ones_like(x[:1, ..., :1])))


def max_pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1,) * 4, "SAME")


def layer_norm_as_flax_has_it(x):
    mean = x.mean(-1)
    variance = jnp.maximum(0, jnp.square(x).mean(-1) - jnp.square(mean))
    return (x - mean[..., None]) * lax.rsqrt(variance[..., None] + 1e-6)


def upsample(method):
    return lambda x: jax.image.resize(x, (x.shape[0], 12, 9, 4), method)


LAYER_NORM = {"MEAN": 2, "SUB": 1, "SQUARE": 1, "ADD": 1, "RSQRT": 1, "MUL": 1}
RECOGNISED = {
    "softmax": (jax.nn.softmax, ROWS, {"SOFTMAX": 1}),
    "log softmax": (jax.nn.log_softmax, ROWS, {"LOG_SOFTMAX": 1}),
    "exact GELU": (lambda x: jax.nn.gelu(x, False), ROWS, {"GELU": 1}),
    "GELU by erf": (lambda x: x * (lax.erf(x / np.sqrt(2)) + 1) / 2, ROWS, {"GELU": 1}),
    "approximate GELU": (jax.nn.gelu, ROWS, {"GELU": 1}),
    "hard swish": (jax.nn.hard_swish, ROWS, {"HARD_SWISH": 1}),
    "sigmoid": (jax.nn.sigmoid, ROWS, {"LOGISTIC": 1}),
    "ELU": (jax.nn.elu, ROWS, {"ELU": 1}),
    "leaky ReLU": (jax.nn.leaky_relu, ROWS, {"LEAKY_RELU": 1}),
    "layer norm": (layer_norm_as_flax_has_it, ROWS, LAYER_NORM),
    "dense": (lambda x: jax.nn.relu(x @ WEIGHTS + WEIGHTS[0]), ROWS, {"FULLY_CONNECTED": 1}),
    "batch norm": (normalized_convolution, IMAGE, {"CONV_2D": 1}),
    "channels first": (channels_first, IMAGE, {"CONV_2D": 1, "TRANSPOSE": 1}),
    "average pool": (average_pool, IMAGE, {"AVERAGE_POOL_2D": 1}),
    "max pool": (max_pool, IMAGE, {"MAX_POOL_2D": 1}),
    "bilinear resize": (upsample("bilinear"), IMAGE, {"RESIZE_BILINEAR": 1}),
    "argmax": (lambda x: x.argmax(-1), ROWS, {"ARG_MAX": 1}),
    "running sum": (lambda x: x.cumsum(1), ROWS, {"CUMSUM": 1}),
    "mean of the batch": (lambda x: x.mean(0), ROWS, {"MEAN": 1}),
    "split": (lambda x: jnp.split(x * x, 4, -1), ROWS, {"SQUARE": 1, "SPLIT": 1}),
    "last step": (lambda x: x[:, 2], ROWS, {"STRIDED_SLICE": 1}),
}  # fmt: skip


@pytest.mark.parametrize("symbolic", [(), BATCH], ids=["static", "symbolic"])
@pytest.mark.parametrize("name", RECOGNISED)
def test_is_recognised(name, symbolic):
    function, x, ops = RECOGNISED[name]
    assert dict(assert_converts(function, x, symbolic=symbolic).ops) == ops


def like_erfc(x):
    return jnp.where(jnp.abs(x) < 1, 1 - x, jnp.where(x < 0, 2.0, 0.0))


NEAR_MISSES = {
    "another function in the shape of erfc": (lambda x: x * like_erfc(-x * 0.70710678) / 2, ROWS, "GELU"),
    "log softmax along another axis": (lambda x: jax.nn.log_softmax(x, 1), ROWS, "LOG_SOFTMAX"),
    "a kink away from zero": (lambda x: jnp.where(x >= 0.5, x, x * 0.1), ROWS, "LEAKY_RELU"),
    "a cubic resize": (upsample("cubic"), IMAGE, "RESIZE_BILINEAR"),
    "a pool that counts its padding": (lambda x: average_pool(x, 9), IMAGE, "DIV"),
    "a variance about another mean": (lambda x: jnp.maximum(0, (x * x).mean(-1) - (x + 1).mean(-1) ** 2), ROWS, "DIV"),
    "slices with a gap": (lambda x: [(y := x * x)[..., :2], y[..., 2:4], y[..., 5:7], y[..., 6:]], ROWS, "SPLIT"),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_miss_is_left_alone(name):
    function, x, absent = NEAR_MISSES[name]
    assert absent not in assert_converts(function, x).ops


@pytest.mark.parametrize("symbolic", [(), ("t, ...",)], ids=["static", "symbolic"])
def test_scan_does_not_clamp_its_counter(symbolic):
    def function(x):
        return lax.scan(lambda state, row: (jnp.tanh(state + row @ WEIGHTS), None), jnp.zeros((3, 8)), x)[0]

    assert not assert_converts(function, ROWS, symbolic=symbolic).ops.keys() & {"MINIMUM", "MAXIMUM", "SELECT_V2"}


def test_counter_that_leaves_the_tensor_is_still_clamped():
    assert_converts(lambda x: lax.fori_loop(-4, 5, lambda i, total: total * 0.5 + x[i + 1], x[0]), ROWS)


def test_symbolic_sizes_serve_other_inputs():
    def function(x):
        return jax.nn.dot_product_attention(x, x, x, is_causal=True).reshape(x.shape[0] * x.shape[1], -1)

    converted = convert_jax(function, IMAGE, symbolic=("b, t, ...",))
    for shape in ((1, 1, 6, 4), (3, 9, 6, 4)):
        check_jax([converted], function, random(*shape), atol=1e-5)


def test_sizes_that_the_export_keeps_apart_stay_apart():
    def function(x, y, z):
        return x.sum(0) + y.cumsum(0), x.cumsum(0), z * z.shape[0]

    converted = convert_jax(function, ROWS, ROWS, ROWS, symbolic=("b, ...", "c, ...", "b, ..."))
    check_jax([converted], function, ROWS, random(5, 3, 8), ROWS)


def test_large_constants_do_not_pass_through_text():
    weights = random(8, 1024)
    assert_converts(lambda x: x @ weights + jnp.asarray(weights[0], jnp.float16), ROWS)


def test_of_several_platforms_the_cpu_is_taken():
    def function(x):
        return lax.platform_dependent(x, cpu=jnp.sin, default=jnp.linalg.cholesky)

    assert dict(assert_converts(function, WEIGHTS, platforms=("cuda", "cpu")).ops) == {"SIN": 1}


def test_sharding_falls_away():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:1], ["x"]), jax.P("x"))
    for as_text in (False, True):
        converted = assert_converts(lambda x: lax.with_sharding_constraint(-x, sharding), ROWS, as_text=as_text)
        assert dict(converted.ops) == {"NEG": 1}


class Exported(tf.Module):
    """As Keras exports from JAX: the variables that are not trained come back as results, and are assigned."""

    def __init__(self, step):
        self.gain = tf.Variable(GAIN)
        self.call = jax2tf.convert(
            lambda gain, x: (x * gain, gain + step if step else gain), polymorphic_shapes=[None, "b, ..."]
        )

    @tf.function(input_signature=[tf.TensorSpec([None, 4])], autograph=False)
    def serve(self, x):
        y, gain = self.call(self.gain, x)
        self.gain.assign(gain)
        return {"y": tf.nn.softmax(y)}


@pytest.mark.parametrize("step", [0, 1])
def test_variable_is_frozen_only_if_it_is_written_back_unchanged(tmp_path, step):
    model, x = Exported(step), random(3, 4)
    tf.saved_model.save(model, tmp_path, signatures=model.serve)
    converted = convert_path(tmp_path)
    assert ("ASSIGN_VARIABLE" in converted.ops) == bool(step)
    run = converted.interpreters()[0].get_signature_runner()
    for _ in range(2):
        np.testing.assert_allclose(run(x=x)["y"], model.serve(x)["y"], atol=1e-6)


def mixed(x):
    steps = lax.scan(lambda c, row: (c + row, c), x[0], x)[1]
    pooled = lax.reduce_window(normalized_convolution(x), -np.inf, lax.max, (1, 2, 2, 1), (1,) * 4, "VALID")
    return steps, pooled, x.argmax(1), lax.top_k(x, 2)[0], x[:, 1:3], jnp.pad(x, 1), jnp.einsum("abcd,aecd->abe", x, x)


def convert_text(tmp_path, text, selection=None):
    (tmp_path / "model.mlir").write_bytes(text.encode())
    return convert_path(tmp_path / "model.mlir", selection)


@pytest.mark.parametrize("platforms", [None, ("cpu", "tpu")])
def test_text_converts_as_jax_prints_it(tmp_path, platforms):
    text = exported(mixed, [IMAGE], BATCH, platforms).mlir_module()
    expected = {f"output_{index}": y for index, y in enumerate(jax.jit(mixed)(IMAGE))}
    convert_text(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).check({"input_0": IMAGE}, expected)
    fixed = convert_text(tmp_path, text, Selection(inputs=[InputTensor("input_0", ShapeAttr(IMAGE.shape))]))
    fixed.check({"input_0": IMAGE}, expected)
    assert "SHAPE" not in fixed.ops


def test_bytecode_converts_from_a_file(tmp_path):
    (tmp_path / "model.mlir").write_bytes(exported(jnp.sin, [ROWS]).mlir_module_serialized)
    convert_path(tmp_path / "model.mlir").check({"input_0": ROWS}, {"output_0": np.sin(ROWS)})


def test_what_we_print_is_what_jax_printed():
    text = exported(mixed, [IMAGE], BATCH).mlir_module()

    def ops_as_upstream_reads(text):
        with make_ir_context():
            found = []
            module = ir.Module.parse(text)
            module.operation.walk(lambda op: found.append(describe(op)) or ir.WalkResult.ADVANCE)
            return sorted(each for each in found if each[0] != "func.func")

    def describe(op):
        return (
            op.name,
            sorted((name, str(op.attributes[name])) for name in op.attributes),
            [str(x.type) for x in op.results],
        )

    assert ops_as_upstream_reads(to_text(parse_mlir(text))) == ops_as_upstream_reads(text)


def test_sizes_that_break_the_export_are_refused(tmp_path):
    text = exported(lambda x: x.reshape(-1, 16), [ROWS], ("2 * b, ...",)).mlir_module()
    with pytest.raises(ModelError, match="Division had remainder 1"):
        convert_text(tmp_path, text, Selection(inputs=[InputTensor("input_0", ShapeAttr((3, 3, 8)))]))
    program = exported(jnp.sin, [ROWS])
    with pytest.raises(ModelError, match="sizes 5 and 2 should be equal"):
        call_module(bytes(program.mlir_module_serialized), [random(5, 3, 8)], program.out_avals)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (jnp.linalg.cholesky, r"custom_call at '.*cholesky'.*lapack_spotrf"),
        (lambda x: x.astype(jnp.float8_e4m3fn).astype("float32"), "TFLite has no type f8E4M3FN"),
        (lambda x: x.at[x[0].astype(int)].apply(jnp.sin), "with several indices, it must set, add"),
        (
            jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "VALID").sum()),
            "select_and_scatter",
        ),
    ],
)
def test_refusal_names_the_op_and_the_cause(function, message):
    with pytest.raises(ModelError, match=message):
        convert_jax(function, WEIGHTS)


def test_comparator_that_is_no_order_by_keys_is_refused(tmp_path):
    text = exported(lambda x: lax.sort(x), [np.int32([3, 1, 2])]).mlir_module()
    assert "%arg1, %arg2, SIGNED" in text
    with pytest.raises(ModelError, match="its comparator must order by one key after another"):
        convert_text(tmp_path, text.replace("%arg1, %arg2, SIGNED", "%arg1, %arg1, SIGNED"))


def test_top_k_of_the_smallest_is_refused(tmp_path):
    text = """func.func @main(%x: tensor<3xf32>) -> tensor<1xf32> {
      %y:2 = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 1 : i64, largest = false}}
        : (tensor<3xf32>) -> (tensor<1xf32>, tensor<1xi32>)
      return %y#0 : tensor<1xf32>
    }"""
    with pytest.raises(ModelError, match="it must take the largest elements"):
        convert_text(tmp_path, text)


@pytest.mark.parametrize(
    ("product", "factors", "agrees"),
    [
        ("multiply %rows, %matrix", "[10, 100]", True),
        ("multiply %matrix, %rows", "[10, 100]", True),
        ("multiply %x, %rows", "[10, 100]", True),
        ("add %rows, %matrix", "[10, 100]", True),
        ("multiply %rows, %rows", "[10, 100]", False),
        ("multiply %x, %rows", "10", False),
    ],
)
def test_folding_of_broadcasts_against_upstream(product, factors, agrees):
    """TensorFlow cannot parse MHLO, so this is no test in lit/. docs/stablehlo.md gives the differences."""
    matrix = "%matrix = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>"
    text = f"""func.func @main(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {{
      %factors = stablehlo.constant dense<{factors}> : tensor<2xi32>
      {matrix if "%matrix" in product else ""}
      %rows = stablehlo.broadcast_in_dim %factors, dims = [0] : (tensor<2xi32>) -> tensor<2x2xi32>
      %y = stablehlo.{product} : tensor<2x2xi32>
      return %y : tensor<2x2xi32>
    }}"""
    pipeline = "stablehlo-legalize-to-hlo,func.func(constant-fold-broadcast-pass),hlo-legalize-to-stablehlo"
    mine, theirs = upstream("tensorflow", [(ours(text, "constant-fold-broadcast-pass"), ""), (text, pipeline)])
    assert (normal_form(mine) == normal_form(theirs)) == agrees


def test_damaged_bytecode_is_refused_quietly(capfd):
    program = exported(jnp.sin, [ROWS])
    with pytest.raises(ModelError, match=r"node 'XlaCallModule' is damaged, or newer than the installed jaxlib"):
        call_module(bytes(program.mlir_module_serialized)[:-30], [ROWS], program.out_avals)
    assert capfd.readouterr().err == ""


def test_without_jaxlib_bytecode_says_what_to_install_and_text_converts(tmp_path, monkeypatch):
    program = exported(jnp.sin, [ROWS])
    text, bytecode = program.mlir_module(), bytes(program.mlir_module_serialized)
    monkeypatch.setitem(sys.modules, "jaxlib.mlir", None)
    with pytest.raises(ModelError, match=r"pip install 'tflc\[stablehlo\]'"):
        call_module(bytecode, [ROWS], program.out_avals)
    convert_text(tmp_path, text).check({"input_0": ROWS}, {"output_0": np.sin(ROWS)})


def test_other_models_import_none_of_it(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.sin(tf.compat.v1.placeholder(tf.float32, [2]))
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    code = (
        "import sys, pathlib; from tflc import api; api.convert(*map(pathlib.Path, sys.argv[1:]));"
        "print([name for name in sys.modules if 'stablehlo.' in name or 'jax' in name])"
    )
    command = [sys.executable, "-c", code, tmp_path / "model.pb", tmp_path / "model.tflite"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"
