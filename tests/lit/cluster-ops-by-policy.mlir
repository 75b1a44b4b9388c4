// RUN: tflc opt %s --cluster-ops-by-policy='oplist=tf.Neg,tf.AddV2,tf.ReadVariableOp policy-name=mine min-cluster-size=2' | filecheck %s
// RUN: tflc opt %s --cluster-ops-by-policy=device-specs=gpu | filecheck %s --check-prefix GPU
// RUN: not tflc opt %s --cluster-ops-by-policy 2>&1 | filecheck %s --check-prefix USAGE
// USAGE: needs one of the options oplist and device-specs

// CHECK-LABEL: @listed_and_pure
// CHECK-NEXT: "tf.ReadVariableOp"
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.AddV2"
// CHECK-NEXT: tf_device.return
// CHECK-NEXT: {policy = "mine"}
// CHECK-NEXT: "tf.Abs"
// CHECK-NEXT: "tf.Neg"
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @listed_and_pure(%v: !variable, %x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.ReadVariableOp"(%v) : (!variable) -> tensor<2xf32>
  %2 = "tf.AddV2"(%0, %1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %3 = "tf.Abs"(%2) : (tensor<2xf32>) -> tensor<2xf32>
  %4 = "tf.Neg"(%3) : (tensor<2xf32>) -> tensor<2xf32>
  return %4 : tensor<2xf32>
}

// CHECK-LABEL: @on_two_devices
// CHECK-NOT: tf_device.cluster
func.func @on_two_devices(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Neg"(%x) {device = "a"} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Neg"(%0) {device = "b"} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// GPU-LABEL: @what_a_device_takes
// GPU-NEXT: "tfl.round"
// GPU-NEXT: "tf_device.cluster"
// GPU-NEXT: "tfl.exp"
// GPU-NEXT: "tfl.maximum"
// GPU: {policy = "gpu"}
func.func @what_a_device_takes(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tfl.exp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tfl.round"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tfl.maximum"(%0, %1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
