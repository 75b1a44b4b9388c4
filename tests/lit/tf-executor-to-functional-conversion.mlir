// RUN: tflc opt %s --split-input-file --verify-diagnostics --tf-executor-to-functional-conversion | filecheck %s
// ORACLE: tensorflow func.func(tf-executor-to-functional-conversion)

// CHECK-LABEL: @lifts_islands
// CHECK-NEXT: %[[C:.*]] = "tf.Const"
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[C]])
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[S:.*]] = "tf.Sin"(%[[R]])
// CHECK-NEXT: return %[[S]], %[[R]]
!variable = tensor<!tf_type.resource<tensor<f32>>>
func.func @lifts_islands(%v: !variable) -> (tensor<f32>, tensor<f32>) {
  %0:2 = tf_executor.graph {
    %c, %made = tf_executor.island wraps "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
    %written = tf_executor.island wraps "tf.AssignVariableOp"(%v, %c) : (!variable, tensor<f32>) -> ()
    %1:3 = tf_executor.island(%written) {
      %2 = "tf.ReadVariableOp"(%v) : (!variable) -> tensor<f32>
      %3 = "tf.Sin"(%2) : (tensor<f32>) -> tensor<f32>
      tf_executor.yield %3, %2 : tensor<f32>, tensor<f32>
    }
    tf_executor.fetch %1#0, %1#1, %written : tensor<f32>, tensor<f32>, !tf_executor.control
  }
  return %0#0, %0#1 : tensor<f32>, tensor<f32>
}

// -----

func.func @refuses_dataflow(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %0 = tf_executor.graph {
    // expected-error @+1 {{'tf_executor.Switch' op is not supported for lifting out of tf_executor.graph}}
    %no, %yes, %control = tf_executor.Switch %x, %p : tensor<f32>
    tf_executor.fetch %yes : tensor<f32>
  }
  return %0 : tensor<f32>
}
