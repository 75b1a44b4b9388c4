// RUN: tflc opt %s --split-input-file --verify-diagnostics --quant-propagate-quantize-type | filecheck %s
// ORACLE: tensorflow quant-propagate-quantize-type

// CHECK-LABEL: @gathers_bytes
// CHECK: %[[G:.*]] = "tf.GatherV2"(%arg0, {{.*}} -> tensor<2x3xi8>
// CHECK-NEXT: "tf.PartitionedCall"(%[[G]])
!y = tensor<2x3xf32>
!real = tensor<*xf32>
func.func @gathers_bytes(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.GatherV2"(%0, %rows, %axis) : (tensor<4x3xf32>, tensor<2xi32>, tensor<i32>) -> !y
  %2 = "tf.Tanh"(%1) : (!y) -> !y
  return %2 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %shifted = "tf.Sub"(%0, %scale) : (!real, tensor<f32>) -> !real
  %1 = "tf.Mul"(%shifted, %scale) : (!real, tensor<f32>) -> !real
  return %1 : !real
}

// -----

// CHECK-LABEL: @gathers_rows_with_a_scale_for_each_column
// CHECK: %[[G:.*]] = "tf.GatherV2"(%arg0, {{.*}} -> tensor<2x3xi8>
// CHECK-NEXT: "tf.PartitionedCall"(%[[G]])
!y = tensor<2x3xf32>
!real = tensor<*xf32>
func.func @gathers_rows_with_a_scale_for_each_column(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.GatherV2"(%0, %rows, %axis) : (tensor<4x3xf32>, tensor<2xi32>, tensor<i32>) -> !y
  %2 = "tf.Tanh"(%1) : (!y) -> !y
  return %2 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<[0.5, 1.0, 2.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %1 = "tf.Mul"(%0, %scale) : (!real, tensor<3xf32>) -> !real
  return %1 : !real
}

// -----

// CHECK-LABEL: @leaves_a_result
// CHECK-NEXT: "tf.PartitionedCall"(%arg0)
!y = tensor<2x3xf32>
!real = tensor<*xf32>
func.func @leaves_a_result(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.GatherV2"(%0, %rows, %axis) : (tensor<4x3xf32>, tensor<2xi32>, tensor<i32>) -> !y
  return %1 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %1 = "tf.Mul"(%0, %scale) : (!real, tensor<f32>) -> !real
  return %1 : !real
}

// -----

// DIFFERS: upstream moves it, though the scales no longer fit.
// expected-remark @unknown {{would give other results}}
// CHECK-LABEL: @leaves_a_gather_of_scaled_columns
// CHECK-NEXT: "tf.PartitionedCall"(%arg0)
!y = tensor<4x2xf32>
!real = tensor<*xf32>
func.func @leaves_a_gather_of_scaled_columns(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.GatherV2"(%0, %rows, %axis) : (tensor<4x3xf32>, tensor<2xi32>, tensor<i32>) -> !y
  %2 = "tf.Tanh"(%1) : (!y) -> !y
  return %2 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<[0.5, 1.0, 2.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %1 = "tf.Mul"(%0, %scale) : (!real, tensor<3xf32>) -> !real
  return %1 : !real
}

// -----

// DIFFERS: upstream moves it, and changes the result.
// expected-remark @unknown {{would give other results}}
// CHECK-LABEL: @leaves_a_product_with_a_zero_point
// CHECK-NEXT: "tf.PartitionedCall"(%arg0)
!y = tensor<2x3xf32>
!real = tensor<*xf32>
func.func @leaves_a_product_with_a_zero_point(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %1 = "tf.XlaDotV2"(%x, %0) {dimension_numbers = "\0A\01\01\12\01\00", precision_config = ""} : (tensor<2x4xf32>, tensor<4x3xf32>) -> !y
  %2 = "tf.Tanh"(%1) : (!y) -> !y
  return %2 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %shifted = "tf.Sub"(%0, %scale) : (!real, tensor<f32>) -> !real
  %1 = "tf.Mul"(%shifted, %scale) : (!real, tensor<f32>) -> !real
  return %1 : !real
}

// -----

// DIFFERS: we call a copy of the function that takes the new type.
// CHECK-LABEL: @multiplies_by_bytes
// CHECK-NEXT: %[[D:.*]] = "tf.XlaDotV2"(%arg2, %arg0)
// CHECK-NEXT: "tf.PartitionedCall"(%[[D]]){{.*}}@composite_dequantize_1
// CHECK: @composite_dequantize_1(%arg0: tensor<*xf32>)
!y = tensor<2x3xf32>
!real = tensor<*xf32>
func.func @multiplies_by_bytes(%table: tensor<4x3xi8>, %rows: tensor<2xi32>, %x: tensor<2x4xf32>) -> !y {
  %0 = "tf.PartitionedCall"(%table) {config = "", config_proto = "", executor_type = "", f = @composite_dequantize} : (tensor<4x3xi8>) -> tensor<4x3xf32>
  %1 = "tf.XlaDotV2"(%x, %0) {dimension_numbers = "\0A\01\01\12\01\00", precision_config = ""} : (tensor<2x4xf32>, tensor<4x3xf32>) -> !y
  %2 = "tf.Tanh"(%1) : (!y) -> !y
  return %2 : !y
}
func.func private @composite_dequantize(%stored: tensor<*xi8>) -> !real {
  %scale = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%stored) {Truncate = false} : (tensor<*xi8>) -> !real
  %1 = "tf.Mul"(%0, %scale) : (!real, tensor<f32>) -> !real
  return %1 : !real
}
