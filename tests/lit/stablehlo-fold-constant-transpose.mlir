// RUN: tflc opt %s --split-input-file --stablehlo-fold-constant-transpose | filecheck %s

// CHECK-LABEL: @floats
// CHECK-NEXT: "stablehlo.constant"{{.*}}dense<{{\[\[}}1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]> : tensor<3x2xf32>
// CHECK-NEXT: return
func.func @floats() -> tensor<3x2xf32> {
  %0 = stablehlo.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// -----

// CHECK-LABEL: @integers
// CHECK: stablehlo.transpose
func.func @integers() -> tensor<2x1xi32> {
  %0 = stablehlo.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<1x2xi32>) -> tensor<2x1xi32>
  return %1 : tensor<2x1xi32>
}
