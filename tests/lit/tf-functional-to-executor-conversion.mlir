// RUN: tflc opt %s --tf-functional-to-executor-conversion | filecheck %s
// RUN: tflc opt %s --tf-functional-to-executor-conversion | tflc opt --tf-executor-to-functional-conversion | filecheck %s --check-prefix=BACK
// ORACLE: tensorflow func.func(tf-functional-to-executor-conversion)

// CHECK-LABEL: @wraps_its_ops
// CHECK-NEXT: %[[G:.*]] = tf_executor.graph {
// CHECK-NEXT: %[[I:.*]]:2 = tf_executor.island {
// CHECK-NEXT: tf.Const
// CHECK-NEXT: tf.Mul
// CHECK-NEXT: tf_executor.yield
// CHECK: tf_executor.fetch %[[I]]#0
// CHECK: return %[[G]]
// BACK-NOT: tf_executor
func.func @wraps_its_ops(%x: tensor<f32>) -> tensor<f32> {
  %c = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Mul"(%x, %c) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @fetches_its_effects
// CHECK: tf_executor.fetch %{{.*}} : !tf_executor.control
func.func @fetches_its_effects(%v: tensor<!tf_type.resource<tensor<f32>>>, %x: tensor<f32>) {
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
  return
}

// CHECK-LABEL: @is_a_graph_already
// CHECK-NEXT: tf_executor.graph {
// CHECK-NEXT: tf_executor.fetch
func.func @is_a_graph_already() {
  tf_executor.graph {
    tf_executor.fetch
  }
  return
}
