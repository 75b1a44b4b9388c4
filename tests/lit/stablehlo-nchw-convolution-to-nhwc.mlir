// RUN: tflc opt %s --split-input-file --stablehlo-nchw-convolution-to-nhwc | filecheck %s

// CHECK-LABEL: @channels_first
// CHECK-NEXT: %[[X:.*]] = "stablehlo.transpose"(%arg0) {{.*}}array<i64: 0, 2, 3, 1>
// CHECK-NEXT: %[[W:.*]] = "stablehlo.transpose"(%arg1) {{.*}}array<i64: 2, 3, 1, 0>
// CHECK-NEXT: %[[Y:.*]] = "stablehlo.convolution"(%[[X]], %[[W]]) {{.*}}[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]{{.*}}array<i64: 1, 2>{{.*}} -> tensor<1x3x2x8xf32>
// CHECK-NEXT: "stablehlo.transpose"(%[[Y]]) {{.*}}array<i64: 0, 3, 1, 2>{{.*}} -> tensor<1x8x3x2xf32>
func.func @channels_first(%x: tensor<1x2x5x6xf32>, %w: tensor<8x2x3x3xf32>) -> tensor<1x8x3x2xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 2]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x2x5x6xf32>, tensor<8x2x3x3xf32>) -> tensor<1x8x3x2xf32>
  return %0 : tensor<1x8x3x2xf32>
}

// -----

// CHECK-LABEL: @another_filter_layout
// CHECK-NOT: transpose
func.func @another_filter_layout(%x: tensor<1x2x5x6xf32>, %w: tensor<2x8x3x3xf32>) -> tensor<1x8x3x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[i, o, 0, 1]->[b, f, 0, 1], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x2x5x6xf32>, tensor<2x8x3x3xf32>) -> tensor<1x8x3x4xf32>
  return %0 : tensor<1x8x3x4xf32>
}
