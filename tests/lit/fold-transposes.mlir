// RUN: tflc opt %s --fold-transposes | filecheck %s

// CHECK-LABEL: @cancels_a_pair
// CHECK-NEXT: return %arg0
func.func @cancels_a_pair(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %there = arith.constant dense<[2, 0, 1]> : tensor<3xi32>
  %back = arith.constant dense<[1, -1, 0]> : tensor<3xi32>
  %0 = "tfl.transpose"(%x, %there) : (tensor<2x3x4xf32>, tensor<3xi32>) -> tensor<4x2x3xf32>
  %1 = "tfl.transpose"(%0, %back) : (tensor<4x2x3xf32>, tensor<3xi32>) -> tensor<2x3x4xf32>
  return %1 : tensor<2x3x4xf32>
}

// CHECK-LABEL: @composes_a_pair
// CHECK-NEXT: dense<[1, 2, 0]>
// CHECK-NEXT: "tfl.transpose"(%arg0
// CHECK-NEXT: return
func.func @composes_a_pair(%x: tensor<2x3x4xf32>) -> tensor<3x4x2xf32> {
  %order = arith.constant dense<[2, 0, 1]> : tensor<3xi32>
  %0 = "tfl.transpose"(%x, %order) : (tensor<2x3x4xf32>, tensor<3xi32>) -> tensor<4x2x3xf32>
  %1 = "tfl.transpose"(%0, %order) : (tensor<4x2x3xf32>, tensor<3xi32>) -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// CHECK-LABEL: @reshapes_if_no_element_moves
// CHECK-NOT: tfl.transpose
// CHECK: "tfl.reshape"(%arg0
func.func @reshapes_if_no_element_moves(%x: tensor<1x5x1xf32>) -> tensor<5x1x1xf32> {
  %order = arith.constant dense<[1, 0, 2]> : tensor<3xi32>
  %0 = "tfl.transpose"(%x, %order) : (tensor<1x5x1xf32>, tensor<3xi32>) -> tensor<5x1x1xf32>
  return %0 : tensor<5x1x1xf32>
}
