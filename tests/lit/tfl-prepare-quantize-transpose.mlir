// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true qdq-conversion-mode=Static' | filecheck %s
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true qdq-conversion-mode=Static})

// CHECK-LABEL: @follows_a_transpose
// CHECK: %[[T:.*]] = "tfl.transpose"
// CHECK-NEXT: "tfl.quantize"(%[[T]]){{.*}}tensor<3x2x!quant.uniform<i8:f32:1, {0.5,0.25}>>
!q = tensor<2x3x!quant.uniform<i8:f32:0, {0.5, 0.25}>>
func.func @follows_a_transpose() -> tensor<3x2xf32> {
  %w = arith.constant dense<1.0> : tensor<2x3xf32>
  %order = arith.constant dense<[1, 0]> : tensor<2xi32>
  %0 = "tfl.quantize"(%w) {qtype = !q} : (tensor<2x3xf32>) -> !q
  %1 = "tfl.dequantize"(%0) : (!q) -> tensor<2x3xf32>
  %2 = "tfl.transpose"(%1, %order) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}
