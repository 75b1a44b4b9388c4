// RUN: tflc opt %s --split-input-file --canonicalize | filecheck %s
// ORACLE: litert-converter canonicalize

// CHECK-LABEL: @folds_a_sum
// CHECK-NEXT: dense<[-2.0, 5.0]>
func.func @folds_a_sum() -> tensor<2xf32> {
  %a = arith.constant dense<[-3.0, 4.0]> : tensor<2xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  %0 = tfl.add %a, %b {fused_activation_function = "NONE"} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// DIFFERS: upstream folds no op that has a fused activation.
// CHECK-LABEL: @folds_with_the_activation
// CHECK-NEXT: dense<[0.0, 5.0]>
func.func @folds_with_the_activation() -> tensor<2xf32> {
  %a = arith.constant dense<[-3.0, 4.0]> : tensor<2xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  %0 = tfl.add %a, %b {fused_activation_function = "RELU"} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @merges_reshapes
// CHECK: "tfl.reshape"(%arg0
// CHECK-NEXT: return
func.func @merges_reshapes(%x: tensor<2x6xf32>) -> tensor<12xf32> {
  %a = arith.constant dense<[3, 4]> : tensor<2xi32>
  %b = arith.constant dense<12> : tensor<1xi32>
  %0 = "tfl.reshape"(%x, %a) : (tensor<2x6xf32>, tensor<2xi32>) -> tensor<3x4xf32>
  %1 = "tfl.reshape"(%0, %b) : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<12xf32>
  return %1 : tensor<12xf32>
}

// -----

// Adding a stored zero is not adding zero, and the result has another scale.
// CHECK-LABEL: @leaves_quantized_ops
// CHECK: "tfl.add"
!q = tensor<2x!quant.uniform<i8:f32, 0.5:3>>
!r = tensor<2x!quant.uniform<i8:f32, 0.25>>
func.func @leaves_quantized_ops(%x: !q) -> !r {
  %zero = "tfl.pseudo_qconst"() {qtype = !q, value = dense<0> : tensor<2xi8>} : () -> !q
  %0 = tfl.add(%x, %zero) {fused_activation_function = "NONE"} : (!q, !q) -> !r
  return %0 : !r
}
