// RUN: tflc opt %s --split-input-file --tfl-quantize | filecheck %s
// RUN: tflc opt %s --split-input-file --tfl-quantize=ops-blocklist=tfl.fully_connected | filecheck %s --check-prefix=BLOCKED
// RUN: tflc opt %s --split-input-file --tfl-quantize=locs-blocklist=dense | filecheck %s --check-prefix=BLOCKED
// Neither oracle has this pass. test_upstream_passes.py runs what it makes.

// CHECK-LABEL: @runs_a_layer_in_integers
// CHECK-NEXT: %[[W:.*]] = "tfl.pseudo_qconst"{{.*}}dense<{{\[\[}}4, -2], [1, 127]]>
// CHECK-NEXT: %[[B:.*]] = "tfl.pseudo_qconst"{{.*}}dense<[4, -8]>
// CHECK-NEXT: %[[Y:.*]] = "tfl.fully_connected"(%arg0, %[[W]], %[[B]])
// CHECK-NEXT: return %[[Y]]
// BLOCKED: %[[B:.*]] = {{.*}} dense<[0.5, -1.01]>
// BLOCKED-NEXT: "tfl.fully_connected"({{.*}}, %[[B]]){{.*}} -> tensor<1x2xf32>
!x = tensor<1x2xf32>
!qx = tensor<1x2x!quant.uniform<i8:f32, 0.5:3>>
!qw = tensor<2x2x!quant.uniform<i8<-127:127>:f32, 0.25>>
!qb = tensor<2x!quant.uniform<i32:f32, 0.125>>
func.func @runs_a_layer_in_integers(%x: !qx) -> !qx {
  %w = arith.constant dense<[[1.0, -0.5], [0.125, 99.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[0.5, -1.01]> : tensor<2xf32>
  %0 = "tfl.dequantize"(%x) : (!qx) -> !x
  %1 = "tfl.quantize"(%w) {qtype = !qw} : (tensor<2x2xf32>) -> !qw
  %2 = "tfl.dequantize"(%1) : (!qw) -> tensor<2x2xf32>
  %3 = "tfl.quantize"(%b) {qtype = !qb, volatile} : (tensor<2xf32>) -> !qb
  %4 = "tfl.dequantize"(%3) : (!qb) -> tensor<2xf32>
  %5 = "tfl.fully_connected"(%0, %2, %4) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, tensor<2xf32>) -> !x loc("dense")
  %6 = "tfl.quantize"(%5) {qtype = !qx} : (!x) -> !qx
  return %6 : !qx
}

// -----

// CHECK-LABEL: @leaves_weights_with_a_zero_point
// CHECK: "tfl.fully_connected"{{.*}} -> tensor<1x2xf32>
!x = tensor<1x2xf32>
!qx = tensor<1x2x!quant.uniform<i8:f32, 0.5:3>>
!qw = tensor<2x2x!quant.uniform<i8:f32, 0.25:7>>
func.func @leaves_weights_with_a_zero_point(%x: !qx) -> !qx {
  %w = "tfl.pseudo_qconst"() {qtype = !qw, value = dense<1> : tensor<2x2xi8>} : () -> !qw
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.dequantize"(%x) : (!qx) -> !x
  %1 = "tfl.dequantize"(%w) : (!qw) -> tensor<2x2xf32>
  %2 = "tfl.fully_connected"(%0, %1, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, none) -> !x
  %3 = "tfl.quantize"(%2) {qtype = !qx} : (!x) -> !qx
  return %3 : !qx
}

// -----

// CHECK-LABEL: @leaves_what_no_kernel_computes
// CHECK: "tfl.softmax"{{.*}} -> tensor<2xf32>
// CHECK: "tfl.concatenation"{{.*}} -> tensor<4xf32>
// CHECK: "tfl.tanh"{{.*}} -> tensor<2xf32>
!f = tensor<2xf32>
!q = tensor<2x!quant.uniform<i8:f32, 0.5>>
!finer = tensor<4x!quant.uniform<i8:f32, 0.25>>
!unit = tensor<2x!quant.uniform<i8:f32, 0.0078125>>
func.func @leaves_what_no_kernel_computes(%x: !q) -> (!q, !finer, !unit, !f) {
  %0 = "tfl.dequantize"(%x) : (!q) -> !f
  %1 = "tfl.softmax"(%0) {beta = 1.0 : f32} : (!f) -> !f
  %wrong_scale = "tfl.quantize"(%1) {qtype = !q} : (!f) -> !q
  %2 = "tfl.concatenation"(%0, %0) {axis = 0 : i32, fused_activation_function = "NONE"} : (!f, !f) -> tensor<4xf32>
  %two_scales = "tfl.quantize"(%2) {qtype = !finer} : (tensor<4xf32>) -> !finer
  %3 = "tfl.tanh"(%0) : (!f) -> !f
  %also_read_as_floats = "tfl.quantize"(%3) {qtype = !unit} : (!f) -> !unit
  return %wrong_scale, %two_scales, %also_read_as_floats, %3 : !q, !finer, !unit, !f
}

// -----

// CHECK-LABEL: @requantizes_directly
// CHECK-NEXT: %[[Q:.*]] = "tfl.quantize"(%arg0)
// CHECK-NEXT: return %arg0, %[[Q]]
!f = tensor<2xf32>
!q = tensor<2x!quant.uniform<i8:f32, 0.5>>
!finer = tensor<2x!quant.uniform<i8:f32, 0.25>>
func.func @requantizes_directly(%x: !q) -> (!q, !finer) {
  %0 = "tfl.dequantize"(%x) : (!q) -> !f
  %1 = "tfl.quantize"(%0) {qtype = !q} : (!f) -> !q
  %2 = "tfl.quantize"(%0) {qtype = !finer} : (!f) -> !finer
  return %1, %2 : !q, !finer
}
