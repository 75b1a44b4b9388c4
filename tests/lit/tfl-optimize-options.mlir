// RUN: tflc opt %s --tfl-optimize | filecheck %s
// RUN: tflc opt %s --tfl-optimize=disable-fuse-mul-and-fc=true | filecheck %s --check-prefix=APART
// RUN: tflc opt %s -p builtin.module(tfl-optimize{enable-canonicalization=true}) | filecheck %s --check-prefix=CANONICAL

// CHECK-LABEL: @scales_a_layer
// CHECK-NOT: tfl.mul
// APART: tfl.mul
!x = tensor<1x2xf32>
func.func @scales_a_layer(%x: !x) -> !x {
  %w = arith.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[0.75, -1.0]> : tensor<2xf32>
  %0 = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, tensor<2xf32>) -> !x
  %1 = "tfl.mul"(%0, %b) {fused_activation_function = "NONE"} : (!x, tensor<2xf32>) -> !x
  return %1 : !x
}

// CANONICAL-LABEL: @takes_one_branch
// CANONICAL-NEXT: return %arg0
// CHECK-LABEL: @takes_one_branch
func.func @takes_one_branch(%x: !x, %y: !x) -> !x {
  %always = arith.constant dense<true> : tensor<i1>
  %0 = "tf.IfRegion"(%always) ({
    "tf.Yield"(%x) : (!x) -> ()
  }, {
    "tf.Yield"(%y) : (!x) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> !x
  return %0 : !x
}
