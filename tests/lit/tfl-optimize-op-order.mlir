// RUN: tflc opt %s --split-input-file --tfl-optimize-op-order | filecheck %s
// ORACLE: litert-converter func.func(tfl-optimize-op-order)

// CHECK-LABEL: @gathers_first
// CHECK-NEXT: %[[G:.*]] = "tfl.gather"(%arg0, %arg1){{.*}} -> tensor<2x4x!quant.uniform<i8:f32, 0.1:-3>>
// CHECK-NEXT: "tfl.dequantize"(%[[G]])
!table = tensor<100x4x!quant.uniform<i8:f32, 0.1:-3>>
func.func @gathers_first(%table: !table, %rows: tensor<2xi32>) -> tensor<2x4xf32> {
  %0 = "tfl.dequantize"(%table) : (!table) -> tensor<100x4xf32>
  %1 = "tfl.gather"(%0, %rows) {axis = 0 : i32, batch_dims = 0 : i32} : (tensor<100x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @leaves_a_gather_that_grows
// CHECK-NEXT: "tfl.dequantize"
!table = tensor<2x4x!quant.uniform<i8:f32, 0.1:-3>>
func.func @leaves_a_gather_that_grows(%table: !table, %rows: tensor<9xi32>) -> tensor<9x4xf32> {
  %0 = "tfl.dequantize"(%table) : (!table) -> tensor<2x4xf32>
  %1 = "tfl.gather"(%0, %rows) {axis = 0 : i32, batch_dims = 0 : i32} : (tensor<2x4xf32>, tensor<9xi32>) -> tensor<9x4xf32>
  return %1 : tensor<9x4xf32>
}

// -----

// CHECK-LABEL: @leaves_float16
// CHECK-NEXT: "tfl.dequantize"
func.func @leaves_float16(%table: tensor<100x4xf16>, %rows: tensor<2xi32>) -> tensor<2x4xf32> {
  %0 = "tfl.dequantize"(%table) : (tensor<100x4xf16>) -> tensor<100x4xf32>
  %1 = "tfl.gather"(%0, %rows) {axis = 0 : i32, batch_dims = 0 : i32} : (tensor<100x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @leaves_a_value_that_is_needed_whole
// CHECK-NEXT: "tfl.dequantize"
// CHECK-NEXT: "tfl.gather"
// CHECK-NEXT: return
!table = tensor<100x4x!quant.uniform<i8:f32, 0.1:-3>>
func.func @leaves_a_value_that_is_needed_whole(%table: !table, %rows: tensor<2xi32>) -> (tensor<2x4xf32>, tensor<100x4xf32>) {
  %0 = "tfl.dequantize"(%table) : (!table) -> tensor<100x4xf32>
  %1 = "tfl.gather"(%0, %rows) {axis = 0 : i32, batch_dims = 0 : i32} : (tensor<100x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  return %1, %0 : tensor<2x4xf32>, tensor<100x4xf32>
}

// -----

// DIFFERS: we move only ops that pick elements.
// CHECK-LABEL: @leaves_a_pool
// CHECK-NEXT: "tfl.dequantize"
!image = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.1:-3>>
func.func @leaves_a_pool(%x: !image) -> tensor<1x2x2x2xf32> {
  %0 = "tfl.dequantize"(%x) : (!image) -> tensor<1x4x4x2xf32>
  %1 = "tfl.max_pool_2d"(%0) {filter_height = 2 : i32, filter_width = 2 : i32, fused_activation_function = "NONE", padding = "VALID", stride_h = 2 : i32, stride_w = 2 : i32} : (tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32>
  return %1 : tensor<1x2x2x2xf32>
}
