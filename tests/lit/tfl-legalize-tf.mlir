// RUN: tflc opt %s --split-input-file --pass-pipeline='builtin.module(func.func(tfl-legalize-tf))' | filecheck %s

// CHECK-LABEL: @lowers_ops
// CHECK-NEXT: %[[A:.*]] = "tfl.add"(%arg0, %arg0) {fused_activation_function = "NONE"}
// CHECK-NEXT: %[[B:.*]] = "tfl.logistic"(%[[A]])
// CHECK-NEXT: "tfl.softmax"(%[[B]]) {beta = 1.0 : f32}
func.func @lowers_ops(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "tf.AddV2"(%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = "tf.Sigmoid"(%0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = "tf.Softmax"(%1) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @leaves_what_has_no_builtin
// CHECK-NEXT: "tf.Mine"
// CHECK-NEXT: "tfl.tanh"
func.func @leaves_what_has_no_builtin(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Mine"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Tanh"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @lowers_a_convolution
// CHECK: "tfl.conv_2d"{{.*}}padding = "SAME", stride_h = 2 : i32, stride_w = 1 : i32
func.func @lowers_a_convolution(%x: tensor<1x4x4x2xf32>) -> tensor<1x2x4x3xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<1x1x2x3xf32>} : () -> tensor<1x1x2x3xf32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<1x4x4x2xf32>, tensor<1x1x2x3xf32>) -> tensor<1x2x4x3xf32>
  return %0 : tensor<1x2x4x3xf32>
}
