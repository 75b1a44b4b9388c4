// RUN: tflc opt %s --split-input-file --tf-shape-inference | filecheck %s
// ORACLE: tensorflow tf-shape-inference

// CHECK-LABEL: @refines_ops_and_results
// CHECK-SAME: -> tensor<?x4xf32>
// CHECK: "tf.Relu"{{.*}} -> tensor<?x4xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @refines_ops_and_results(%x: tensor<?x1xf32>, %w: tensor<4xf32>) -> tensor<*xf32> {
    %0 = "tf.AddV2"(%x, %w) : (tensor<?x1xf32>, tensor<4xf32>) -> tensor<*xf32>
    %1 = "tf.Relu"(%0) : (tensor<*xf32>) -> tensor<*xf32>
    return %1 : tensor<*xf32>
  }
}

// -----

// CHECK-LABEL: @goes_through_calls_and_branches
// CHECK-SAME: -> tensor<2x3xf32>
// CHECK: func.func private @then(%arg0: tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK: func.func private @callee(%arg0: tensor<2x3xf32>) -> tensor<2x3xf32>
!any = tensor<*xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @goes_through_calls_and_branches(%p: tensor<i1>, %x: tensor<2x3xf32>) -> !any {
    %0 = "tf.If"(%p, %x) {then_branch = @then, else_branch = @else, is_stateless = true} : (tensor<i1>, tensor<2x3xf32>) -> !any
    %1 = "tf.PartitionedCall"(%0) {f = @callee, config = "", config_proto = "", executor_type = ""} : (!any) -> !any
    return %1 : !any
  }
  func.func private @then(%x: !any) -> !any {
    %0 = "tf.Sin"(%x) : (!any) -> !any
    return %0 : !any
  }
  func.func private @else(%x: !any) -> !any {
    return %x : !any
  }
  func.func private @callee(%x: !any) -> !any {
    %0 = "tf.Cos"(%x) : (!any) -> !any
    return %0 : !any
  }
}

// -----

// CHECK-LABEL: @keeps_the_shape_of_a_steady_loop
// CHECK-SAME: -> tensor<2x3xf32>
!any = tensor<*xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @keeps_the_shape_of_a_steady_loop(%x: tensor<2x3xf32>) -> !any {
    %0 = "tf.While"(%x) {cond = @cond, body = @body, is_stateless = true} : (tensor<2x3xf32>) -> !any
    return %0 : !any
  }
  func.func private @cond(%x: !any) -> tensor<i1> {
    %0 = "tf.Mine"(%x) : (!any) -> tensor<i1>
    return %0 : tensor<i1>
  }
  func.func private @body(%x: !any) -> !any {
    %0 = "tf.Sin"(%x) : (!any) -> !any
    return %0 : !any
  }
}

// -----

// DIFFERS: upstream learns nothing of a loop that is marked shape_invariant.
// CHECK-LABEL: @proves_which_sizes_a_loop_keeps
// CHECK-SAME: -> tensor<?x3xf32>
!any = tensor<*xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @proves_which_sizes_a_loop_keeps(%x: tensor<2x3xf32>) -> !any {
    %0 = "tf.While"(%x) {cond = @cond, body = @body, is_stateless = true, shape_invariant} : (tensor<2x3xf32>) -> !any
    return %0 : !any
  }
  func.func private @cond(%x: !any) -> tensor<i1> {
    %0 = "tf.Mine"(%x) : (!any) -> tensor<i1>
    return %0 : tensor<i1>
  }
  func.func private @body(%x: !any) -> !any {
    %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %0 = "tf.ConcatV2"(%x, %x, %axis) : (!any, !any, tensor<i32>) -> !any
    return %0 : !any
  }
}

// -----

// CHECK-LABEL: @leaves_a_function_with_two_callers
// CHECK: func.func private @shared(%arg0: tensor<*xf32>) -> tensor<*xf32>
!any = tensor<*xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @leaves_a_function_with_two_callers(%x: tensor<2xf32>, %y: tensor<3xf32>) -> (!any, !any) {
    %0 = "tf.PartitionedCall"(%x) {f = @shared, config = "", config_proto = "", executor_type = ""} : (tensor<2xf32>) -> !any
    %1 = "tf.PartitionedCall"(%y) {f = @shared, config = "", config_proto = "", executor_type = ""} : (tensor<3xf32>) -> !any
    return %0, %1 : !any, !any
  }
  func.func private @shared(%x: !any) -> !any {
    %0 = "tf.Sin"(%x) : (!any) -> !any
    return %0 : !any
  }
}

// -----

// CHECK-LABEL: @goes_through_islands
// CHECK-SAME: -> tensor<2xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @goes_through_islands(%x: tensor<2xf32>) -> tensor<*xf32> {
    %0 = tf_executor.graph {
      %a, %ca = tf_executor.island wraps "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<*xf32>
      %b, %cb = tf_executor.island wraps "tf.Cos"(%a) : (tensor<*xf32>) -> tensor<*xf32>
      tf_executor.fetch %b : tensor<*xf32>
    }
    return %0 : tensor<*xf32>
  }
}

// -----

// A func.call needs its function's exact type, so there is a cast where only the caller has learnt more.
// CHECK-LABEL: @casts_for_a_shared_function
// CHECK: "tf.Cast"(%0) {Truncate = false} : (tensor<2xf32>) -> tensor<*xf32>
!any = tensor<*xf32>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @casts_for_a_shared_function(%x: tensor<2xf32>) -> !any {
    %0 = "tf.Sin"(%x) : (tensor<2xf32>) -> !any
    %1 = call @shared(%0) : (!any) -> !any
    %2 = call @shared(%1) : (!any) -> !any
    return %2 : !any
  }
  func.func private @shared(%x: !any) -> !any {
    return %x : !any
  }
}
