// RUN: tflc opt %s --split-input-file --verify-diagnostics --legalize | filecheck %s

// CHECK-LABEL: @lowers_a_matmul
// CHECK-NOT: "tf.
// CHECK: "tfl.{{fully_connected|batch_matmul}}"(%arg0
func.func @lowers_a_matmul(%x: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>} : () -> tensor<2x3xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x3xf32>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

// -----

func.func @names_every_op_that_is_left(%x: tensor<2x!tf_type.string>) -> tensor<2xi32> {
  // expected-error @+1 {{StringLower}}
  %0 = "tf.StringLower"(%x) : (tensor<2x!tf_type.string>) -> tensor<2x!tf_type.string>
  // expected-error @+1 {{StringLength}}
  %1 = "tf.StringLength"(%0) : (tensor<2x!tf_type.string>) -> tensor<2xi32>
  return %1 : tensor<2xi32>
}
