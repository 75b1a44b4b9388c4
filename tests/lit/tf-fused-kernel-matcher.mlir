// RUN: tflc opt %s --split-input-file --tf-fused-kernel-matcher | filecheck %s
// ORACLE: tensorflow func.func(tf-fused-kernel-matcher)

// CHECK-LABEL: @fuses_all_three
// CHECK-NEXT: "tf._FusedConv2D"(%arg0, %arg1, %arg2){{.*}}fused_ops = ["BiasAdd", "Relu6"]
// CHECK-NEXT: return
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @fuses_all_three(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu6"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// CHECK-LABEL: @leaves_an_activation_whose_input_is_needed
// CHECK-NEXT: "tf._FusedConv2D"(%arg0, %arg1, %arg2){{.*}}fused_ops = ["BiasAdd"]
// CHECK-NEXT: "tf.Relu"
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @leaves_an_activation_whose_input_is_needed(%x: !x, %w: !w, %b: !b) -> (!x, !x) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2, %1 : !x, !x
}

// -----

// CHECK-LABEL: @leaves_another_activation
// CHECK-NEXT: "tf._FusedConv2D"(%arg0, %arg1, %arg2){{.*}}fused_ops = ["BiasAdd"]
// CHECK-NEXT: "tf.Tanh"
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @leaves_another_activation(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Tanh"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// CHECK-LABEL: @leaves_a_product_that_is_needed
// CHECK-NEXT: "tf.Conv2D"
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @leaves_a_product_that_is_needed(%x: !x, %w: !w, %b: !b) -> (!x, !x) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2, %0 : !x, !x
}

// -----

// CHECK-LABEL: @leaves_two_layouts
// CHECK-NEXT: "tf.Conv2D"
!x = tensor<1x4x4x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @leaves_two_layouts(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) {data_format = "NCHW"} : (!x, !b) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// CHECK-LABEL: @fuses_relu_on_a_gpu
// CHECK-NEXT: "tf._FusedConv2D"(%arg0, %arg1, %arg2){{.*}}fused_ops = ["BiasAdd", "Relu"]
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @fuses_relu_on_a_gpu(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {device = "/device:GPU:0", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// CHECK-LABEL: @leaves_elu_on_a_gpu
// CHECK-NEXT: "tf.Conv2D"
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x4x4xf32>
!b = tensor<4xf32>
func.func @leaves_elu_on_a_gpu(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {device = "/device:GPU:0", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Elu"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// DIFFERS: TensorFlow's fused kernel refuses groups.
// CHECK-LABEL: @leaves_groups
// CHECK-NEXT: "tf.Conv2D"
!x = tensor<1x8x8x4xf32>
!w = tensor<1x1x2x4xf32>
!b = tensor<4xf32>
func.func @leaves_groups(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2 : !x
}

// -----

// CHECK-LABEL: @fuses_where_the_bias_is_known
// CHECK-NEXT: %[[B:.*]] = "tf.Neg"
// CHECK-NEXT: "tf._FusedMatMul"(%arg0, %arg0, %[[B]]){{.*}}["BiasAdd", "Elu"], transpose_b = true
!m = tensor<4x4xf32>
!b = tensor<4xf32>
func.func @fuses_where_the_bias_is_known(%m: !m, %b: !b) -> !m {
  %0 = "tf.MatMul"(%m, %m) {transpose_b = true} : (!m, !m) -> !m
  %late = "tf.Neg"(%b) : (!b) -> !b
  %1 = "tf.BiasAdd"(%0, %late) : (!m, !b) -> !m
  %2 = "tf.Elu"(%1) : (!m) -> !m
  return %2 : !m
}

// -----

// CHECK-LABEL: @leaves_halves
// CHECK-NEXT: "tf.MatMul"
!m = tensor<4x4xf16>
!b = tensor<4xf16>
func.func @leaves_halves(%m: !m, %b: !b) -> !m {
  %0 = "tf.MatMul"(%m, %m) {transpose_b = true} : (!m, !m) -> !m
  %late = "tf.Neg"(%b) : (!b) -> !b
  %1 = "tf.BiasAdd"(%0, %late) : (!m, !b) -> !m
  %2 = "tf.Elu"(%1) : (!m) -> !m
  return %2 : !m
}

// -----

// CHECK-LABEL: @leaves_a_gradient
// CHECK-NEXT: "tf.MatMul"
!m = tensor<4x4xf32>
!b = tensor<4xf32>
func.func @leaves_a_gradient(%m: !m, %b: !b) -> !m {
  %0 = "tf.MatMul"(%m, %m) {grad_a = true} : (!m, !m) -> !m
  %late = "tf.Neg"(%b) : (!b) -> !b
  %1 = "tf.BiasAdd"(%0, %late) : (!m, !b) -> !m
  %2 = "tf.Elu"(%1) : (!m) -> !m
  return %2 : !m
}

// -----

// CHECK-LABEL: @leaves_a_matmul_on_a_gpu
// CHECK-NEXT: "tf.MatMul"
!m = tensor<4x4xf32>
!b = tensor<4xf32>
func.func @leaves_a_matmul_on_a_gpu(%m: !m, %b: !b) -> !m {
  %0 = "tf.MatMul"(%m, %m) {device = "/device:GPU:0"} : (!m, !m) -> !m
  %late = "tf.Neg"(%b) : (!b) -> !b
  %1 = "tf.BiasAdd"(%0, %late) : (!m, !b) -> !m
  %2 = "tf.Elu"(%1) : (!m) -> !m
  return %2 : !m
}
