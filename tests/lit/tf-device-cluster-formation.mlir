// RUN: tflc opt %s --split-input-file --tf-device-cluster-formation | filecheck %s
// ORACLE: tensorflow tf-device-cluster-formation

// CHECK-LABEL: @one_run
// CHECK-NEXT: %[[ABS:.*]] = "tf.Abs"
// CHECK-NEXT: %[[L:.*]] = "tf_device.launch"
// CHECK-NEXT: %[[NEG:.*]] = "tf.Neg"(%[[ABS]]) :
// CHECK-NEXT: %[[SUM:.*]] = "tf.AddV2"(%[[NEG]], %arg0) :
// CHECK-NEXT: tf_device.return{{.*}}%[[SUM]]
// CHECK-NEXT: {device = "gpu0"}
// CHECK-NEXT: "tf.Exp"(%[[L]])
func.func @one_run(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "tf.Abs"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = "tf.Neg"(%0) {device = "gpu0"} : (tensor<?xf32>) -> tensor<?xf32>
  %2 = "tf.AddV2"(%1, %x) {device = "gpu0"} : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %3 = "tf.Exp"(%2) : (tensor<?xf32>) -> tensor<?xf32>
  return %3 : tensor<?xf32>
}

// -----

// CHECK-LABEL: @a_path_through_the_host_parts_them
// CHECK: "tf_device.launch"
// CHECK-NEXT: "tf.Neg"
// CHECK: "tf.Abs"
// CHECK-NEXT: "tf_device.launch"
// CHECK-NEXT: "tf.AddV2"
func.func @a_path_through_the_host_parts_them(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Neg"(%x) {device = "gpu0"} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Abs"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.AddV2"(%0, %1) {device = "gpu0"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @an_op_between_moves_aside
// CHECK-NEXT: "tf.Abs"
// CHECK-NEXT: "tf_device.launch"
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.AddV2"
func.func @an_op_between_moves_aside(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Neg"(%x) {device = "gpu0"} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Abs"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.AddV2"(%0, %1) {device = "gpu0"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @a_write_parts_two_reads
// CHECK-NEXT: "tf_device.launch"
// CHECK-NEXT: "tf.ReadVariableOp"
// CHECK: "tf.AssignVariableOp"
// CHECK-NEXT: "tf_device.launch"
// CHECK-NEXT: "tf.ReadVariableOp"
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @a_write_parts_two_reads(%v: !variable, %x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.ReadVariableOp"(%v) {device = "gpu0"} : (!variable) -> tensor<2xf32>
  "tf.AssignVariableOp"(%v, %x) {validate_shape = false} : (!variable, tensor<2xf32>) -> ()
  %1 = "tf.ReadVariableOp"(%v) {device = "gpu0"} : (!variable) -> tensor<2xf32>
  %2 = "tf.AddV2"(%0, %1) {device = "gpu0"} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
