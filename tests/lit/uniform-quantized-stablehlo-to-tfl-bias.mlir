// RUN: tflc opt %s --uniform-quantized-stablehlo-to-tfl | filecheck %s
// It has no oracle: upstream's pass crashes on it.

!input = tensor<1x4x4x1x!quant.uniform<i8:f32, 0.5:-3>>
!filter = tensor<2x1x1x2x!quant.uniform<i8<-127:127>:f32:3, {0.25, 0.125}>>
!bias = tensor<2x!quant.uniform<i32:f32:0, {0.125, 0.0625}>>
!sums = tensor<1x5x4x2x!quant.uniform<i32:f32:3, {0.125, 0.0625}>>
!output = tensor<1x5x4x2x!quant.uniform<i8:f32, 2.0:1>>

// CHECK-LABEL: @convolution_with_bias
// CHECK-DAG: %[[W:.*]] = "tfl.pseudo_qconst"{{.*}}tensor<2x2x1x1x!quant.uniform<i8<-127:127>:f32:0, {0.25,0.125}>>
// CHECK-DAG: %[[B:.*]] = "tfl.pseudo_qconst"{{.*}}dense<[7, -9]>
// CHECK-DAG: %[[X:.*]] = "tfl.pad"(%arg0,
// CHECK: %[[Y:.*]] = "tfl.conv_2d"(%[[X]], %[[W]], %[[B]]) {{.*}} -> tensor<1x5x4x2x!quant.uniform<i8:f32, 2.0:1>>
// CHECK-NEXT: return %[[Y]]
func.func @convolution_with_bias(%x: !input) -> !output {
  %w = stablehlo.constant() {value = dense<[[[[1, 2]]], [[[3, 4]]]]> : tensor<2x1x1x2xi8>} : () -> !filter
  %b = stablehlo.constant() {value = dense<[7, -9]> : tensor<2xi32>} : () -> !bias
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[2, 0], [0, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!input, !filter) -> !sums
  %1 = stablehlo.broadcast_in_dim %b, dims = [3] : (!bias) -> !sums
  %2 = stablehlo.add %0, %1 : !sums
  %3 = stablehlo.uniform_quantize %2 : (!sums) -> !output
  return %3 : !output
}
