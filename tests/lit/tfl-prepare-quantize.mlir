// RUN: tflc opt %s --split-input-file --verify-diagnostics --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true' | filecheck %s
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true post-training-quantize=true})

// CHECK-LABEL: @shares_the_grid_of_a_concatenation
// CHECK-NOT: quantfork.stats
// CHECK-COUNT-3: "tfl.quantize"{{.*}}<i8:f32, 0.0196078431372549:-26>>, volatile}
// CHECK-NOT: "tfl.quantize"
// CHECK: return
!f = tensor<2xf32>
func.func @shares_the_grid_of_a_concatenation(%x: !f, %y: !f) -> tensor<4xf32> {
  %a = "quantfork.stats"(%x) {layerStats = dense<[-1.0, 3.0]> : !f} : (!f) -> !f
  %b = "quantfork.stats"(%y) {layerStats = dense<[-2.0, 1.0]> : !f} : (!f) -> !f
  %0 = "tfl.concatenation"(%a, %b) {axis = 0 : i32, fused_activation_function = "NONE"} : (!f, !f) -> tensor<4xf32>
  %1 = "quantfork.stats"(%0) {layerStats = dense<[-2.0, 3.0]> : !f} : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @hands_a_fixed_grid_down
// CHECK-NEXT: %[[S:.*]] = "tfl.softmax"(%arg0)
// CHECK-NEXT: "tfl.quantize"(%[[S]]){{.*}}<i8:f32, 0.00390625:-128>
// CHECK: %[[R:.*]] = "tfl.reshape"
// CHECK-NEXT: "tfl.quantize"(%[[R]]){{.*}}<i8:f32, 0.00390625:-128>
!x = tensor<1x2xf32>
!f = tensor<2xf32>
func.func @hands_a_fixed_grid_down(%x: !x) -> !f {
  %0 = "tfl.softmax"(%x) {beta = 1.0 : f32} : (!x) -> !x
  %1 = "quantfork.stats"(%0) {layerStats = dense<[0.1, 0.7]> : !f} : (!x) -> !x
  %shape = arith.constant dense<2> : tensor<1xi32>
  %2 = "tfl.reshape"(%1, %shape) : (!x, tensor<1xi32>) -> !f
  return %2 : !f
}

// -----

// CHECK-LABEL: @gives_a_trained_layer_its_bias
// CHECK-NOT: u8
// CHECK: "tfl.quantize"{{.*}}<i32:f32, 0.125>>, volatile}
// CHECK: "tfl.fully_connected"
!x = tensor<1x2xf32>
!w = tensor<2x2xf32>
!qx = tensor<1x2x!quant.uniform<u8:f32, 0.5:128>>
!qw = tensor<2x2x!quant.uniform<i8<-127:127>:f32, 0.25>>
func.func @gives_a_trained_layer_its_bias(%x: !x) -> !x {
  %w = arith.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %b = arith.constant dense<[0.5, -1.0]> : tensor<2xf32>
  %0 = "tfl.quantize"(%x) {qtype = !qx} : (!x) -> !qx
  %1 = "tfl.dequantize"(%0) : (!qx) -> !x
  %2 = "tfl.quantize"(%w) {qtype = !qw} : (!w) -> !qw
  %3 = "tfl.dequantize"(%2) : (!qw) -> !w
  %4 = "tfl.fully_connected"(%1, %3, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, !w, tensor<2xf32>) -> !x
  %5 = "tfl.quantize"(%4) {qtype = !qx} : (!x) -> !qx
  %6 = "tfl.dequantize"(%5) : (!qx) -> !x
  return %6 : !x
}

// -----

// DIFFERS: upstream puts all on the first grid, and clips the second operand.
// CHECK-LABEL: @covers_two_trained_grids
// CHECK: %[[C:.*]] = "tfl.concatenation"
// CHECK-NEXT: "tfl.quantize"(%[[C]]){{.*}}<i8:f32, 0.5>
!f = tensor<2xf32>
!fine = tensor<2x!quant.uniform<i8:f32, 0.125>>
!coarse = tensor<2x!quant.uniform<i8:f32, 0.5>>
func.func @covers_two_trained_grids(%x: !fine, %y: !coarse) -> tensor<4xf32> {
  %a = "tfl.dequantize"(%x) : (!fine) -> !f
  %b = "tfl.dequantize"(%y) : (!coarse) -> !f
  %0 = "tfl.concatenation"(%a, %b) {axis = 0 : i32, fused_activation_function = "NONE"} : (!f, !f) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

!f = tensor<2xf32>
func.func @has_no_range(%x: !f) -> !f {
  // expected-error @below {{a finite [min, max]}}
  %0 = "quantfork.stats"(%x) {layerStats = dense<[3.0, 1.0]> : !f} : (!f) -> !f
  return %0 : !f
}
