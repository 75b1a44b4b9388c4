// RUN: tflc opt %s --fit-kernels | filecheck %s

// CHECK-LABEL: @merges_axes_for_the_kernel
// CHECK: "tfl.reshape"(%arg0
// CHECK: "tfl.add"{{.*}} -> tensor<128xf32>
// CHECK: "tfl.reshape"
!seven = tensor<2x2x2x2x2x2x2xf32>
func.func @merges_axes_for_the_kernel(%x: !seven, %y: !seven) -> !seven {
  %0 = "tfl.add"(%x, %y) {fused_activation_function = "NONE"} : (!seven, !seven) -> !seven
  return %0 : !seven
}
