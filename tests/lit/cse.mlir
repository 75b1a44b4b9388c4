// RUN: tflc opt %s --split-input-file --cse | filecheck %s
// ORACLE: tensorflow cse

// CHECK-LABEL: @merges_equal_ops
// CHECK-NEXT: %[[S:.*]] = "tf.Sin"
// CHECK-NEXT: "tf.Mul"(%[[S]], %[[S]])
func.func @merges_equal_ops(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.Mul"(%0, %1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @merges_ops_that_cannot_be_converted
// CHECK-NEXT: %[[S:.*]] = "tf.StringStrip"
// CHECK-NEXT: return %[[S]], %[[S]]
!text = tensor<2x!tf_type.string>
func.func @merges_ops_that_cannot_be_converted(%x: !text) -> (!text, !text) {
  %0 = "tf.StringStrip"(%x) : (!text) -> !text
  %1 = "tf.StringStrip"(%x) : (!text) -> !text
  return %0, %1 : !text, !text
}

// -----

// CHECK-LABEL: @keeps_what_differs
// CHECK-COUNT-2: tf.LeakyRelu
// CHECK-COUNT-2: tf.RandomUniform
func.func @keeps_what_differs(%x: tensor<f32>, %n: tensor<0xi32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = "tf.LeakyRelu"(%x) {alpha = 0.5 : f32} : (tensor<f32>) -> tensor<f32>
  %1 = "tf.LeakyRelu"(%x) {alpha = 0.25 : f32} : (tensor<f32>) -> tensor<f32>
  %2 = "tf.RandomUniform"(%n) : (tensor<0xi32>) -> tensor<f32>
  %3 = "tf.RandomUniform"(%n) : (tensor<0xi32>) -> tensor<f32>
  return %0, %1, %2, %3 : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}

// -----

// CHECK-LABEL: @merges_reads_but_not_across_a_write
// CHECK-NEXT: tf.ReadVariableOp
// CHECK-NEXT: tf.AssignVariableOp
// CHECK-NEXT: tf.ReadVariableOp
// CHECK-NEXT: return
!variable = tensor<!tf_type.resource<tensor<f32>>>
func.func @merges_reads_but_not_across_a_write(%v: !variable, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %0 = "tf.ReadVariableOp"(%v) : (!variable) -> tensor<f32>
  "tf.AssignVariableOp"(%v, %x) : (!variable, tensor<f32>) -> ()
  %1 = "tf.ReadVariableOp"(%v) : (!variable) -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}

// -----

// DIFFERS: upstream's cse removes dead ops too, which we leave to dce.
// CHECK-LABEL: @leaves_a_dead_op
// CHECK-NEXT: tf.Sin
func.func @leaves_a_dead_op(%x: tensor<f32>) {
  %0 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
  return
}
