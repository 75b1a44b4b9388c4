// RUN: tflc opt %s --fit-kernels | filecheck %s

// CHECK-LABEL: @merges_axes_for_the_kernel
// CHECK: "tfl.reshape"(%arg0
// CHECK: "tfl.add"{{.*}} -> tensor<512xf32>
// CHECK: "tfl.reshape"
!nine = tensor<2x2x2x2x2x2x2x2x2xf32>
func.func @merges_axes_for_the_kernel(%x: !nine, %y: !nine) -> !nine {
  %0 = "tfl.add"(%x, %y) {fused_activation_function = "NONE"} : (!nine, !nine) -> !nine
  return %0 : !nine
}
