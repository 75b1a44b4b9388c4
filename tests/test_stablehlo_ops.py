"""Every case, against JAX. Static shapes go through text and symbolic ones through bytecode."""

import numpy as np
import pytest
from jax import lax
from jax_oracle import call_module, check_jax, convert_jax
from stablehlo_cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_case_matches_jax(name):
    function, inputs, symbolic, tolerance = CASES[name]
    converted = [convert_jax(function, *inputs, as_text=True)]
    if symbolic:
        converted.append(convert_jax(function, *inputs, symbolic=symbolic))
    check_jax(converted, function, *inputs, rtol=tolerance, atol=tolerance)


# What other producers write and JAX does not. Each computes %y from %x, a 2x3 float32.
MATRIX = "tensor<2x3xf32>"
CONVOLUTION = (
    "stablehlo.convolution(%0, %1) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {reverse = [true]} "
    "{batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
)
WRITTEN = {
    "dot": (
        """%0 = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
        %y = stablehlo.dot %x, %0, precision = [DEFAULT, HIGHEST] : (!x, tensor<3xf32>) -> tensor<2xf32>""",
        lambda x: x @ np.float32([1, 2, 3]),
    ),
    "einsum": (
        '%y = stablehlo.einsum %x, %x, config = "ab,cb->ac" : (!x, !x) -> tensor<2x2xf32>',
        lambda x: x @ x.T,
    ),
    "broadcast": (
        "%y = stablehlo.broadcast %x, sizes = [4] : (!x) -> tensor<4x2x3xf32>",
        lambda x: np.stack([x] * 4),
    ),
    "broadcast that transposes": (
        "%y = stablehlo.broadcast_in_dim %x, dims = [2, 0] : (!x) -> tensor<3x4x2xf32>",
        lambda x: np.stack([x.T] * 4, 1),
    ),
    "batch norm": (
        """%0 = stablehlo.constant dense<[1.0, 3.0]> : tensor<2xf32>
        %y = "stablehlo.batch_norm_inference"(%x, %0, %0, %0, %0) {epsilon = 1.0 : f32, feature_index = 0 : i64}
          : (!x, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> !x""",
        lambda x: (x - (k := np.float32([[1], [3]]))) / np.sqrt(k + 1) * k + k,
    ),
    "reversed window": (
        f"""%0 = stablehlo.reshape %x : (!x) -> tensor<2x1x3xf32>
        %1 = stablehlo.constant dense<[[[1.0, 10.0]]]> : tensor<1x1x2xf32>
        %y = {CONVOLUTION} : (tensor<2x1x3xf32>, tensor<1x1x2xf32>) -> tensor<2x1x2xf32>""",
        lambda x: (10 * x[:, :2] + x[:, 1:])[:, None],
    ),
    "if": (
        """%0 = stablehlo.constant dense<0.0> : tensor<f32>
        %1 = stablehlo.reduce(%x init: %0) applies stablehlo.add across dimensions = [0, 1]
          : (!x, tensor<f32>) -> tensor<f32>
        %2 = stablehlo.compare GT, %1, %0 : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %y = "stablehlo.if"(%2) ({
          stablehlo.return %x : !x
        }, {
          %3 = stablehlo.negate %x : !x
          stablehlo.return %3 : !x
        }) : (tensor<i1>) -> !x""",
        lambda x: x if x.sum() > 0 else -x,
    ),
    "chlo": (
        """%0 = chlo.erfc %x : !x -> !x
        %1 = chlo.square %0 : !x -> !x
        %y, %places = chlo.top_k(%1, k = 2) : !x -> (tensor<2x2xf32>, tensor<2x2xi32>)""",
        lambda x: np.sort(np.asarray(lax.erfc(x)) ** 2)[:, :0:-1],
    ),
    "custom calls of older releases": (
        """%0 = stablehlo.custom_call @mhlo.erf(%x) {mhlo.attributes = {}, mhlo.version = 1 : i64} : (!x) -> !x
        %1 = stablehlo.custom_call @Sharding(%0) {mhlo.sharding = "{replicated}"} : (!x) -> !x
        %y, %places = stablehlo.custom_call @mhlo.topk(%1) {mhlo.attributes = {k = 1 : i64}, mhlo.version = 1 : i64}
          : (!x) -> (tensor<2x1xf32>, tensor<2x1xi32>)""",
        lambda x: np.asarray(lax.erf(x)).max(1, keepdims=True),
    ),
    "tuple": (
        """%0 = stablehlo.negate %x : !x
        %1 = stablehlo.tuple %x, %0 : tuple<!x, !x>
        %y = stablehlo.get_tuple_element %1[1] : (tuple<!x, !x>) -> !x""",
        np.negative,
    ),
    "integer power": (
        """%0 = stablehlo.constant dense<[[2, -1, 1], [-3, 2, 0]]> : tensor<2x3xi32>
        %1 = stablehlo.convert %x : (!x) -> tensor<2x3xi32>
        %2 = stablehlo.power %0, %1 : tensor<2x3xi32>
        %y = stablehlo.convert %2 : (tensor<2x3xi32>) -> !x""",
        lambda x: np.trunc(np.float32([[2, -1, 1], [-3, 2, 0]]) ** np.trunc(x)),
    ),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_written_op_matches_numpy(name):
    body, function = WRITTEN[name]
    inputs = [np.float32([[-1.5, -3.2, 0.4], [3.1, 2.5, 0]]), np.float32([[2, 0.3, -2], [-1, -4, 0.5]])]
    result = function(inputs[0])
    type = f"tensor<{'x'.join(map(str, result.shape))}xf32>"
    text = f"!x = {MATRIX}\nfunc.func @main(%x: !x) -> {type} {{\n{body}\nreturn %y : {type}\n}}"
    converted = call_module(text, inputs[:1], [result])
    for x in inputs:
        converted.check({"x0": x}, {"y0": function(x)})
