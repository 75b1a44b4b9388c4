// RUN: tflc opt %s --tf-functional-to-executor-conversion --tf-executor-split-into-island-per-op --tf-executor-update-control-dependencies | filecheck %s
// ORACLE: tensorflow func.func(tf-functional-to-executor-conversion,tf-executor-split-into-island-per-op),tf-executor-update-control-dependencies

// CHECK: %[[V:.*]]:2 = tf_executor.island wraps "tf.VarHandleOp"
// CHECK-NEXT: %[[OLD:.*]]:2 = tf_executor.island wraps "tf.ReadVariableOp"(%[[V]]#0)
// CHECK-NEXT: %[[ONE:.*]]:2 = tf_executor.island wraps "tf.Const"
// CHECK-NEXT: %[[NEW:.*]]:2 = tf_executor.island wraps "tf.AddV2"(%[[OLD]]#0, %[[ONE]]#0)
// CHECK-NEXT: %[[W:.*]] = tf_executor.island(%[[OLD]]#1) wraps "tf.AssignVariableOp"(%[[V]]#0, %[[NEW]]#0)
// CHECK-NEXT: tf_executor.fetch %[[NEW]]#0, %[[ONE]]#0, %arg0, %[[W]] :
!f = tensor<f32>
!r = tensor<!tf_type.resource<!f>>
func.func @counts(%x: !f) -> (!f, !f, !f) {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "count"} : () -> !r
  %old = "tf.ReadVariableOp"(%v) : (!r) -> !f
  %one = "tf.Const"() {value = dense<1.0> : !f} : () -> !f
  %new = "tf.AddV2"(%old, %one) : (!f, !f) -> !f
  "tf.AssignVariableOp"(%v, %new) : (!r, !f) -> ()
  return %new, %one, %x : !f, !f, !f
}
