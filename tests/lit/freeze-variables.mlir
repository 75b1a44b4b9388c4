// RUN: tflc opt %s --freeze-variables | filecheck %s

// A variable that is only read becomes a constant. One that is written gets its saved value at start-up.
// CHECK-NOT: global_tensor
// CHECK: session_initializer"() {initializers = [@initialize]}
// CHECK-LABEL: func.func @step(%arg0: tensor<f32> {tf_saved_model.index_path = ["x"]})
// CHECK: %[[RATE:[0-9]+]] = "tf.Const"() {value = dense<0.5>
// CHECK-NEXT: "tf.Mul"(%arg0, %[[RATE]])
// CHECK: "tf.AssignVariableOp"
// CHECK-LABEL: func.func @initialize
// CHECK: dense<7.0>
// CHECK-NEXT: "tf.AssignVariableOp"
!variable = tensor<!tf_type.resource<tensor<f32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {sym_name = "rate", type = tensor<f32>, value = dense<0.5> : tensor<f32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = tensor<f32>, value = dense<7.0> : tensor<f32>} : () -> ()
  func.func @step(%x: tensor<f32> {tf_saved_model.index_path = ["x"]},
                  %rate: !variable {tf_saved_model.bound_input = @rate},
                  %total: !variable {tf_saved_model.bound_input = @total})
      -> (tensor<f32> {tf_saved_model.index_path = ["total"]}) attributes {tf_saved_model.exported_names = ["step"]} {
    %0 = "tf.ReadVariableOp"(%rate) : (!variable) -> tensor<f32>
    %1 = "tf.Mul"(%x, %0) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "tf.AssignAddVariableOp"(%total, %1) : (!variable, tensor<f32>) -> ()
    %2 = "tf.ReadVariableOp"(%total) : (!variable) -> tensor<f32>
    return %2 : tensor<f32>
  }
}
