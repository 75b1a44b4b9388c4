// RUN: tflc opt %s --split-input-file --inline | filecheck %s
// ORACLE: tensorflow inline

// CHECK-LABEL: @inlines_each_kind_of_call
// CHECK-NEXT: %[[A:.*]] = "tf.Sin"(%arg0)
// CHECK-NEXT: %[[B:.*]] = "tf.Sin"(%[[A]])
// CHECK-NEXT: return %[[B]]
// CHECK-NOT: private
func.func @inlines_each_kind_of_call(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @sine(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.PartitionedCall"(%0) {f = @sine, config = "", config_proto = "", executor_type = ""} : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
func.func private @sine(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Sin"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @keeps_unknown_sizes_and_public_functions
// CHECK-NEXT: "tf.Sin"(%arg0) : (tensor<?x2xf32>) -> tensor<?x2xf32>
// CHECK: func.func @sine
func.func @keeps_unknown_sizes_and_public_functions(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = call @sine(%x) : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}
func.func @sine(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = "tf.Sin"(%x) : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}

// -----

// CHECK: func.func private @elsewhere(tensor<f32>) -> tensor<f32>
// CHECK-LABEL: @leaves_a_declared_function
// CHECK-NEXT: call @elsewhere
func.func private @elsewhere(tensor<f32>) -> tensor<f32>
func.func @leaves_a_declared_function(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @elsewhere(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// DIFFERS: upstream leaves the functions of a tf.If.
// CHECK-LABEL: @gives_a_branch_regions
// CHECK: "tf.IfRegion"
// CHECK-NEXT: "tf.Sin"(%arg1)
// CHECK: "tf.Yield"(%arg1)
func.func @gives_a_branch_regions(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.If"(%p, %x) {then_branch = @sine, else_branch = @same, is_stateless = true} : (tensor<i1>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @sine(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @same(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
