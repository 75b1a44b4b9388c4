// RUN: tflc opt %s --split-input-file --tfl-optimize | filecheck %s
// ORACLE: litert-converter func.func(tfl-optimize)

// CHECK-LABEL: @fuses_a_scale_a_bias_and_a_relu
// CHECK-NEXT: %[[W:[0-9]+]] = {{.*}}dense<{{\[\[\[\[}}2.0, 4.0]]], {{\[\[\[}}9.0, 12.0]]]]>
// CHECK-NEXT: %[[B:[0-9]+]] = {{.*}}dense<[3.0, 4.0]>
// CHECK-NEXT: "tfl.conv_2d"(%arg0, %[[W]], %[[B]]){{.*}}fused_activation_function = "RELU"
// CHECK-NEXT: return
!image = tensor<1x4x4x2xf32>
func.func @fuses_a_scale_a_bias_and_a_relu(%x: !image) -> !image {
  %w = arith.constant dense<[[[[1.0, 2.0]]], [[[3.0, 4.0]]]]> : tensor<2x1x1x2xf32>
  %one = arith.constant dense<1.0> : tensor<2xf32>
  %scale = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = "tfl.conv_2d"(%x, %w, %one) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "VALID", stride_h = 1 : i32, stride_w = 1 : i32} : (!image, tensor<2x1x1x2xf32>, tensor<2xf32>) -> !image
  %1 = tfl.mul(%0, %scale) {fused_activation_function = "NONE"} : (!image, tensor<2xf32>) -> !image
  %2 = tfl.add(%1, %one) {fused_activation_function = "NONE"} : (!image, tensor<2xf32>) -> !image
  %3 = "tfl.relu"(%2) : (!image) -> !image
  return %3 : !image
}

// -----

// CHECK-LABEL: @gives_a_layer_its_bias
// CHECK: %[[B:[0-9]+]] = {{.*}}dense<[5.0, 6.0]>
// CHECK-NEXT: "tfl.fully_connected"(%arg0, %{{.*}}, %[[B]])
// CHECK-NEXT: return
func.func @gives_a_layer_its_bias(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[5.0, 6.0]> : tensor<2xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {asymmetric_quantize_inputs = false, fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<3x2xf32>, tensor<2x2xf32>, none) -> tensor<3x2xf32>
  %1 = tfl.add(%0, %b) {fused_activation_function = "NONE"} : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @keeps_a_relu_whose_operand_has_another_user
// CHECK-NEXT: "tfl.add"{{.*}}"NONE"
// CHECK-NEXT: "tfl.relu"
func.func @keeps_a_relu_whose_operand_has_another_user(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = tfl.add %x, %y {fused_activation_function = "NONE"} : tensor<2xf32>
  %1 = "tfl.relu"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// -----

// A negative axis is the last one too.
// CHECK-LABEL: @finds_a_softmax
// CHECK-NEXT: "tfl.softmax"(%arg0)
!rows = tensor<2x3xf32>
func.func @finds_a_softmax(%x: !rows) -> !rows {
  %last = arith.constant dense<-1> : tensor<1xi32>
  %0 = "tfl.reduce_max"(%x, %last) {keep_dims = true} : (!rows, tensor<1xi32>) -> tensor<2x1xf32>
  %1 = tfl.sub(%x, %0) {fused_activation_function = "NONE"} : (!rows, tensor<2x1xf32>) -> !rows
  %2 = "tfl.exp"(%1) : (!rows) -> !rows
  %3 = "tfl.sum"(%2, %last) {keep_dims = true} : (!rows, tensor<1xi32>) -> tensor<2x1xf32>
  %4 = tfl.div(%2, %3) {fused_activation_function = "NONE"} : (!rows, tensor<2x1xf32>) -> !rows
  return %4 : !rows
}
