// RUN: tflc opt %s --split-input-file --verify-diagnostics --tf-saved-model-lower-globals-to-mlprogram | filecheck %s
// Upstream leaves unused handles behind, which its cse removes.
// ORACLE: tensorflow tf-saved-model-lower-globals-to-mlprogram,cse

// CHECK: "ml_program.global"() {is_mutable, sym_name = "speed", sym_visibility = "private", type = tensor<?xf32>
// CHECK-NEXT: "ml_program.global"() {sym_name = "global_ml_c", sym_visibility = "private"
// CHECK-NEXT: func.func @loads_and_stores(%arg0: tensor<?xf32> {tf_saved_model.index_path = [0]}) ->
// CHECK-NEXT: %[[C:.*]] = "ml_program.global_load"() {global = @global_ml_c}
// CHECK-NEXT: "ml_program.global_store"(%arg0) {global = @speed}
// CHECK-NEXT: return %[[C]]
!f = tensor<f32>
!r = tensor<!tf_type.resource<tensor<?xf32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "v", type = tensor<?xf32>, value = dense<1.0> : tensor<2xf32>, tf_saved_model.exported_names = ["speed"]} : () -> ()
  "tf_saved_model.global_tensor"() {sym_name = "c", type = tensor<f32>, value = dense<1.0> : tensor<f32>} : () -> ()
  func.func @loads_and_stores(%x: tensor<?xf32> {tf_saved_model.index_path = [0]}, %v: !r {tf_saved_model.bound_input = @v}, %c: tensor<!tf_type.resource<!f>> {tf_saved_model.bound_input = @c}) -> (!f {tf_saved_model.index_path = []}) attributes {tf_saved_model.exported_names = ["f"]} {
    %0 = "tf.ReadVariableOp"(%c) : (tensor<!tf_type.resource<!f>>) -> !f
    "tf.AssignVariableOp"(%v, %x) : (!r, tensor<?xf32>) -> ()
    return %0 : !f
  }
}

// -----

// DIFFERS: upstream leaves the addition to a dummy variable.
// CHECK-LABEL: @adds
// CHECK-NEXT: %[[OLD:.*]] = "ml_program.global_load"() {global = @global_ml_v}
// CHECK-NEXT: %[[NEW:.*]] = "tf.AddV2"(%[[OLD]], %arg0)
// CHECK-NEXT: "ml_program.global_store"(%[[NEW]]) {global = @global_ml_v}
!f = tensor<f32>
!r = tensor<!tf_type.resource<!f>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "v", type = tensor<f32>, value = dense<1.0> : tensor<f32>} : () -> ()
  func.func @adds(%x: !f {tf_saved_model.index_path = [0]}, %v: !r {tf_saved_model.bound_input = @v}) attributes {tf_saved_model.exported_names = ["f"]} {
    %same = "tf.Identity"(%v) : (!r) -> !r
    "tf.AssignAddVariableOp"(%same, %x) : (!r, !f) -> ()
    return
  }
}

// -----

!r = tensor<!tf_type.resource<tensor<f32>>>
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "v", type = tensor<f32>, value = dense<1.0> : tensor<f32>} : () -> ()
  func.func @hands_it_on(%v: !r {tf_saved_model.bound_input = @v}) attributes {tf_saved_model.exported_names = ["f"]} {
    // expected-error @below {{in a way that is no load or store}}
    "tf.Unknown"(%v) : (!r) -> ()
    return
  }
}

// -----

module attributes {tf_saved_model.semantics} {
  // expected-error @below {{multiple exported names}}
  "tf_saved_model.global_tensor"() {sym_name = "v", type = tensor<f32>, value = dense<1.0> : tensor<f32>, tf_saved_model.exported_names = ["a", "b"]} : () -> ()
}
