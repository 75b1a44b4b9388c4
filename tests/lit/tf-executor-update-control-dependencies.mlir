// RUN: tflc opt %s --split-input-file --verify-diagnostics --tf-executor-update-control-dependencies | filecheck %s
// ORACLE: tensorflow tf-executor-update-control-dependencies

// CHECK-LABEL: @orders_each_variable_apart
// CHECK: %[[R:.*]]:2 = tf_executor.island wraps "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[W:.*]] = tf_executor.island(%[[R]]#1) wraps "tf.AssignVariableOp"
// CHECK-NEXT: %[[OTHER:.*]]:2 = tf_executor.island wraps "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT: %[[A:.*]]:2 = tf_executor.island(%[[W]]) wraps
// CHECK-NEXT: %[[B:.*]]:2 = tf_executor.island(%[[W]]) wraps
// CHECK-NEXT: %[[LAST:.*]] = tf_executor.island(%[[A]]#1, %[[B]]#1) wraps
// CHECK-NEXT: tf_executor.island wraps "tf.Neg"
// CHECK-NEXT: tf_executor.fetch %[[OTHER]]#0, %[[OTHER]]#1, %[[LAST]] :
!f = tensor<f32>
!r = tensor<*x!tf_type.resource<!f>>
func.func @orders_each_variable_apart(%a: !r, %b: !r, %x: !f) -> !f {
  %g = tf_executor.graph {
    %0, %c0 = tf_executor.island wraps "tf.ReadVariableOp"(%a) : (!r) -> !f
    %c1 = tf_executor.island wraps "tf.AssignVariableOp"(%a, %0) : (!r, !f) -> ()
    %2, %c2 = tf_executor.island(%c1) wraps "tf.ReadVariableOp"(%b) : (!r) -> !f
    %3, %c3 = tf_executor.island wraps "tf.ReadVariableOp"(%a) : (!r) -> !f
    %4, %c4 = tf_executor.island wraps "tf.ReadVariableOp"(%a) : (!r) -> !f
    %c5 = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!r, !f) -> ()
    %6, %c6 = tf_executor.island(%c5) wraps "tf.Neg"(%x) : (!f) -> !f
    tf_executor.fetch %2, %c6 : !f, !tf_executor.control
  }
  return %g : !f
}

// -----

// CHECK-LABEL: @knows_two_handles_of_one_variable
// CHECK: %[[W:.*]] = tf_executor.island wraps "tf.AssignVariableOp"
// CHECK: tf_executor.island(%[[W]]) wraps "tf.ReadVariableOp"
!f = tensor<f32>
!r = tensor<*x!tf_type.resource<!f>>
func.func @knows_two_handles_of_one_variable(%a: !r {tf._resource_arg_unique_id = 0}, %b: !r {tf._resource_arg_unique_id = 0}) {
  tf_executor.graph {
    %x, %c0 = tf_executor.island wraps "tf.Const"() {value = dense<1.0> : !f} : () -> !f
    %c1 = tf_executor.island(%c0) wraps "tf.AssignVariableOp"(%a, %x) : (!r, !f) -> ()
    %same, %c2 = tf_executor.island wraps "tf.Identity"(%b) : (!r) -> !r
    %0, %c3 = tf_executor.island wraps "tf.ReadVariableOp"(%same) : (!r) -> !f
    tf_executor.fetch
  }
  return
}

// -----

// CHECK-LABEL: @leaves_branches_parallel
// CHECK: %[[FIRST:.*]] = tf_executor.island wraps
// CHECK-NEXT: %[[A:.*]] = tf_executor.island(%[[FIRST]]) wraps
// CHECK-NEXT: %[[B:.*]] = tf_executor.island(%[[A]]) wraps
// CHECK-NEXT: %[[C:.*]] = tf_executor.island(%[[FIRST]]) wraps
// CHECK-NEXT: %[[LAST:.*]] = tf_executor.island(%[[B]], %[[C]]) wraps
// CHECK-NEXT: tf_executor.fetch %[[LAST]] :
func.func @leaves_branches_parallel() {
  tf_executor.graph {
    %0 = tf_executor.island wraps "tf.Unknown"() : () -> ()
    %1 = tf_executor.island wraps "tf.Unknown"() {_parallel_execution_ids = "p0:0"} : () -> ()
    %2 = tf_executor.island wraps "tf.Unknown"() {_parallel_execution_ids = "p0:0"} : () -> ()
    %3 = tf_executor.island(%2) wraps "tf.Unknown"() {_parallel_execution_ids = "p0:1"} : () -> ()
    %4 = tf_executor.island wraps "tf.Unknown"() : () -> ()
    tf_executor.fetch
  }
  return
}

// -----

// DIFFERS: to us, a call may have any effect.
// CHECK-LABEL: @waits_for_a_call
// CHECK: %[[CALL:.*]] = tf_executor.island wraps "tf.PartitionedCall"
// CHECK-NEXT: tf_executor.fetch %[[CALL]]
func.func @waits_for_a_call() {
  tf_executor.graph {
    %0 = tf_executor.island wraps "tf.PartitionedCall"() {config = "", config_proto = "", executor_type = "", f = @idle} : () -> ()
    tf_executor.fetch
  }
  return
}
func.func private @idle() {
  tf_executor.graph {
    tf_executor.fetch
  }
  return
}

// -----

func.func @has_an_island_of_two_ops() {
  tf_executor.graph {
    // expected-error @below {{only islands that wrap a single op}}
    %0 = tf_executor.island {
      "tf.Unknown"() : () -> ()
      "tf.Unknown"() : () -> ()
      tf_executor.yield
    }
    tf_executor.fetch
  }
  return
}

// -----

// expected-error @below {{must be a single tf_executor.graph}}
func.func @has_no_graph() {
  "tf.Unknown"() : () -> ()
  return
}
