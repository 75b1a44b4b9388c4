// RUN: tflc opt %s --fold-padding --fuse-activations | filecheck %s

// CHECK-LABEL: @is_same_padding
// CHECK-NOT: tfl.pad
// CHECK: "tfl.conv_2d"(%arg0, {{.*}}fused_activation_function = "RELU6", padding = "SAME"
// CHECK-NEXT: return
func.func @is_same_padding(%x: tensor<1x4x4x1xf32>, %w: tensor<1x3x3x1xf32>, %b: tensor<1xf32>) -> tensor<1x2x2x1xf32> {
  %after = arith.constant dense<[[0, 0], [0, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>
  %0 = "tfl.pad"(%x, %after) : (tensor<1x4x4x1xf32>, tensor<4x2xi32>) -> tensor<1x5x5x1xf32>
  %1 = "tfl.conv_2d"(%0, %w, %b) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "VALID", stride_h = 2 : i32, stride_w = 2 : i32} : (tensor<1x5x5x1xf32>, tensor<1x3x3x1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>
  %2 = "tfl.relu6"(%1) : (tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  return %2 : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @pads_the_other_side
// CHECK: "tfl.pad"
// CHECK-NEXT: padding = "VALID"
func.func @pads_the_other_side(%x: tensor<1x4x4x1xf32>, %w: tensor<1x3x3x1xf32>, %b: tensor<1xf32>) -> tensor<1x2x2x1xf32> {
  %before = arith.constant dense<[[0, 0], [1, 0], [1, 0], [0, 0]]> : tensor<4x2xi32>
  %0 = "tfl.pad"(%x, %before) : (tensor<1x4x4x1xf32>, tensor<4x2xi32>) -> tensor<1x5x5x1xf32>
  %1 = "tfl.conv_2d"(%0, %w, %b) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "VALID", stride_h = 2 : i32, stride_w = 2 : i32} : (tensor<1x5x5x1xf32>, tensor<1x3x3x1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>
  return %1 : tensor<1x2x2x1xf32>
}

// The text names an activation for it, but its kernel applies none.
// CHECK-LABEL: @fuses_nothing_into_a_concatenation
// CHECK-NEXT: "tfl.concatenation"{{.*}}"NONE"
// CHECK-NEXT: "tfl.relu"
func.func @fuses_nothing_into_a_concatenation(%x: tensor<2xf32>) -> tensor<4xf32> {
  %0 = "tfl.concatenation"(%x, %x) {axis = -1 : i32, fused_activation_function = "NONE"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %1 = "tfl.relu"(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
