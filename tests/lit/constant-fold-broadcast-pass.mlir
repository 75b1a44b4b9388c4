// RUN: tflc opt %s --split-input-file --constant-fold-broadcast-pass | filecheck %s

// CHECK-LABEL: @two_constants
// CHECK-NEXT: "mhlo.constant"{{.*}}dense<{{\[\[}}10.0, 20.0], [300.0, 400.0]]>
// CHECK-NEXT: return
func.func @two_constants() -> tensor<2x2xf32> {
  %0 = mhlo.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %1 = mhlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %2 = "mhlo.broadcast_in_dim"(%0) <{broadcast_dimensions = dense<0> : tensor<1xi64>}> : (tensor<2xf32>) -> tensor<2x2xf32>
  %3 = mhlo.multiply %2, %1 : tensor<2x2xf32>
  return %3 : tensor<2x2xf32>
}

// -----

// CHECK-LABEL: @one_constant
// CHECK: stablehlo.broadcast_in_dim
// CHECK: stablehlo.multiply
func.func @one_constant(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = stablehlo.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.multiply %1, %x : tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}
