// RUN: tflc opt %s --split-input-file --uniform-quantized-stablehlo-to-tfl | filecheck %s
// ORACLE: litert-converter func.func(uniform-quantized-stablehlo-to-tfl)

!input = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:-3>>
!filter = tensor<2x1x2x2x!quant.uniform<i8<-127:127>:f32:3, {0.25, 0.125}>>
!sums = tensor<1x4x4x2x!quant.uniform<i32:f32:3, {0.125, 0.0625}>>
!output = tensor<1x4x4x2x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @same
// CHECK: "tfl.conv_2d"(%arg0, {{.*}}padding = "SAME"
func.func @same(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[[[1, 2], [3, 4]]], [[[5, 6], [7, 8]]]]> : tensor<2x1x2x2xi8>} : () -> !filter
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[0, 1], [0, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!input, !filter) -> !sums
  %1 = stablehlo.uniform_quantize %0 : (!sums) -> !output
  return %1 : !output
}

// -----

!input = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:-3>>
!filter = tensor<2x1x2x2x!quant.uniform<i8<-127:127>:f32:3, {0.25, 0.125}>>
!sums = tensor<1x5x4x2x!quant.uniform<i32:f32:3, {0.125, 0.0625}>>
!output = tensor<1x5x4x2x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @padded
// CHECK: "tfl.pad"(%arg0,
func.func @padded(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[[[1, 2], [3, 4]]], [[[5, 6], [7, 8]]]]> : tensor<2x1x2x2xi8>} : () -> !filter
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[2, 0], [0, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!input, !filter) -> !sums
  %1 = stablehlo.uniform_quantize %0 : (!sums) -> !output
  return %1 : !output
}

// -----

!input = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:-3>>
!filter = tensor<2x1x1x2x!quant.uniform<i8<-127:127>:f32:3, {0.25, 0.125}>>
!sums = tensor<1x3x4x2x!quant.uniform<i32:f32:3, {0.125, 0.0625}>>
!output = tensor<1x3x4x2x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @depthwise
// CHECK: "tfl.depthwise_conv_2d"(%arg0,
func.func @depthwise(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[[[1, 2]]], [[[3, 4]]]]> : tensor<2x1x1x2xi8>} : () -> !filter
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (!input, !filter) -> !sums
  %1 = stablehlo.uniform_quantize %0 : (!sums) -> !output
  return %1 : !output
}

// -----

!input = tensor<1x4x4x2x!quant.uniform<i8:f32, 0.5:-3>>
!filter = tensor<2x1x2x2x!quant.uniform<i8<-127:127>:f32:3, {0.25, 0.125}>>
!sums = tensor<1x8x7x2x!quant.uniform<i32:f32:3, {0.125, 0.0625}>>
!output = tensor<1x8x7x2x!quant.uniform<i8:f32, 2.0:1>>

// DIFFERS: upstream pads the input, and takes a stride that is one too large
// CHECK-LABEL: @transposed
// CHECK: "tfl.transpose_conv"({{.*}}stride_h = 2
func.func @transposed(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[[[1, 2], [3, 4]]], [[[5, 6], [7, 8]]]]> : tensor<2x1x2x2xi8>} : () -> !filter
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [0, 0]], lhs_dilate = [2, 2]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!input, !filter) -> !sums
  %1 = stablehlo.uniform_quantize %0 : (!sums) -> !output
  return %1 : !output
}

// -----

!input = tensor<1x3x!quant.uniform<i8:f32, 0.5:-3>>
!weights = tensor<3x2x!quant.uniform<i8<-127:127>:f32:1, {0.25, 0.125}>>
!sums = tensor<1x2x!quant.uniform<i32:f32:1, {0.125, 0.0625}>>
!output = tensor<1x2x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @dense
// CHECK: "tfl.fully_connected"(%arg0,
func.func @dense(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi8>} : () -> !weights
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!input, !weights) -> !sums
  %y = stablehlo.uniform_quantize %0 : (!sums) -> !output
  return %y : !output
}

// -----

!input = tensor<2x3x3x!quant.uniform<i8:f32, 0.5>>
!output = tensor<2x3x3x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @two_inputs
// CHECK: "tfl.quantize"
// CHECK: "tfl.batch_matmul"
// CHECK: "tfl.add"
// CHECK: "tfl.dequantize"
func.func @two_inputs(%x: tensor<2x3x3xf32>, %z: !input) -> tensor<2x3x3xf32> {
  %0 = stablehlo.uniform_quantize %x : (tensor<2x3x3xf32>) -> !input
  %1 = stablehlo.dot_general %0, %z, batching_dims = [0] x [0], contracting_dims = [2] x [1]
    : (!input, !input) -> !output
  %2 = stablehlo.add %1, %z : (!output, !input) -> !output
  %y = stablehlo.uniform_dequantize %2 : (!output) -> tensor<2x3x3xf32>
  return %y : tensor<2x3x3xf32>
}

// -----

!input = tensor<2x3x!quant.uniform<i8:f32, 0.5:-3>>
!turned = tensor<3x2x!quant.uniform<i8:f32, 0.5:-3>>
!output = tensor<6x2x!quant.uniform<i8:f32, 0.5:-3>>

// CHECK-LABEL: @moves
// CHECK: "tfl.transpose"(%arg0
// CHECK: "tfl.concatenation"
func.func @moves(%x: !input, %z: !turned) -> !output {
  %0 = stablehlo.transpose %x, dims = [1, 0] : (!input) -> !turned
  %y = stablehlo.concatenate %0, %z, dim = 0 : (!turned, !turned) -> !output
  return %y : !output
}

// -----

!weights = tensor<3x2x!quant.uniform<i8<-127:127>:f32:1, {0.25, 0.125}>>

// DIFFERS: upstream leaves float ops in StableHLO
// CHECK-LABEL: @weights_only
// CHECK: "tfl.dequantize"
// CHECK: "tfl.fully_connected"(%arg0,
func.func @weights_only(%x: tensor<1x3xf32>) -> tensor<1x2xf32> {
  %w = stablehlo.constant() {value = dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi8>} : () -> !weights
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<1x3xf32>, !weights) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// -----

!input = tensor<2x!quant.uniform<i8:f32, 0.5:-3>>
!output = tensor<2x!quant.uniform<i8:f32, 2.0:1>>

// DIFFERS: upstream leaves it in StableHLO
// CHECK-LABEL: @requantize
// CHECK: "tfl.quantize"(%arg0)
func.func @requantize(%x: !input) -> !output {
  %y = stablehlo.uniform_quantize %x : (!input) -> !output
  return %y : !output
}
