// RUN: tflc opt %s --split-input-file --tf-device-launch-outlining | filecheck %s
// RUN: tflc opt %s --split-input-file --tf-device-launch-outlining --tf-device-convert-launch-func-to-tf-call | filecheck %s --check-prefix CALL
// ORACLE: tensorflow tf-device-launch-outlining
// ORACLE: tensorflow tf-device-launch-outlining,tf-device-convert-launch-func-to-tf-call
// ORACLE: tensorflow tf-device-cluster-outlining

// CHECK-LABEL: @passes_what_it_captures
// CHECK: %[[ABS:.*]] = "tf.Abs"
// CHECK: %[[ONE:.*]] = "tf.Const"
// CHECK: "tf_device.launch_func"(%[[ABS]], %[[ONE]], %arg0) {device = "/device:GPU:0", func = @_func, note = 1 : i64}
// CHECK: "tf_device.launch_func"({{.*}}) {device = "/device:CPU:0", func = @_func_0}
// CHECK: func.func private @_func(%arg0: tensor<?xi32>, %arg1: tensor<i32>, %arg2: tensor<?xi32>)
// CHECK: dense<2>
// CALL-LABEL: @passes_what_it_captures
// CALL: "tf.PartitionedCall"{{.*}}device = "/device:GPU:0"{{.*}}f = @_func}
// CALL-NOT: tf_device
func.func @passes_what_it_captures(%x: tensor<?xi32>) -> tensor<?xi32> {
  %0 = "tf.Abs"(%x) : (tensor<?xi32>) -> tensor<?xi32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf_device.launch"() ({
    %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
    %2 = "tf.AddV2"(%0, %one) : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
    %3 = "tf.Mul"(%2, %two) : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
    %4 = "tf.Sub"(%3, %x) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    tf_device.return %4 : tensor<?xi32>
  }) {device = "/device:GPU:0", note = 1} : () -> tensor<?xi32>
  %5 = "tf_device.launch"() ({
    %6 = "tf.Neg"(%1) : (tensor<?xi32>) -> tensor<?xi32>
    tf_device.return %6 : tensor<?xi32>
  }) {device = "/device:CPU:0"} : () -> tensor<?xi32>
  return %5 : tensor<?xi32>
}

// -----

// CHECK-LABEL: @keeps_what_a_resource_holds
// CHECK: "tf_device.launch_func"(%arg0, %arg1)
// CHECK: func.func private @_func(%arg0: tensor<!tf_type.resource<tensor<2xf32>>>, %arg1: tensor<2xf32>)
// CALL-LABEL: @keeps_what_a_resource_holds
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @keeps_what_a_resource_holds(%v: !variable, %x: tensor<2xf32>) {
  "tf_device.launch"() ({
    "tf.AssignVariableOp"(%v, %x) {validate_shape = false} : (!variable, tensor<2xf32>) -> ()
    tf_device.return
  }) {device = "/device:GPU:0"} : () -> ()
  return
}

// -----

// CHECK-LABEL: @nested
// CHECK: "tf_device.cluster"
// CHECK-NEXT: "tf_device.launch_func"(%arg0) {device = "b", func = @_func_0}
// CHECK: func.func private @_func_0
// CHECK-NEXT: "tf_device.launch_func"(%arg0) {device = "a", func = @_func}
// CALL-LABEL: @nested
func.func @nested(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf_device.cluster"() ({
    %1 = "tf_device.launch"() ({
      %2 = "tf_device.launch"() ({
        %3 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
        tf_device.return %3 : tensor<2xf32>
      }) {device = "a"} : () -> tensor<2xf32>
      tf_device.return %2 : tensor<2xf32>
    }) {device = "b"} : () -> tensor<2xf32>
    tf_device.return %1 : tensor<2xf32>
  }) : () -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
