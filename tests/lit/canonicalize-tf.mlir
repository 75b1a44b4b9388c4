// RUN: tflc opt %s --split-input-file --canonicalize | filecheck %s
// ORACLE: tensorflow canonicalize

// CHECK-LABEL: @folds_constants
// CHECK-NEXT: "tf.Const"() {value = dense<[4.0, 6.0]> : tensor<2xf32>}
// CHECK-NEXT: return
func.func @folds_constants() -> tensor<2xf32> {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.AddV2"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// CHECK-LABEL: @folds_a_static_shape
// CHECK-NEXT: dense<[2, 3]> : tensor<2xi32>
func.func @folds_a_static_shape(%x: tensor<2x3xf32>) -> tensor<2xi32> {
  %0 = "tf.Shape"(%x) : (tensor<2x3xf32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// -----

// CHECK-LABEL: @keeps_effects_and_drops_dead_ops
// CHECK-NEXT: tf.AssignVariableOp
// CHECK-NEXT: return
func.func @keeps_effects_and_drops_dead_ops(%x: tensor<f32>, %v: tensor<!tf_type.resource<tensor<f32>>>) {
  %0 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
  return
}

// -----

// CHECK-LABEL: @takes_a_known_branch
// CHECK-NEXT: %[[Y:.*]] = "tf.Cos"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @takes_a_known_branch(%x: tensor<f32>) -> tensor<f32> {
  %no = "tf.Const"() {value = dense<false> : tensor<i1>} : () -> tensor<i1>
  %0 = "tf.IfRegion"(%no) ({
    %1 = "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%1) : (tensor<f32>) -> ()
  }, {
    %1 = "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%1) : (tensor<f32>) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// DIFFERS: upstream keeps tf.Identity.
// CHECK-LABEL: @drops_an_identity
// CHECK-NEXT: return %arg0
func.func @drops_an_identity(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Identity"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// DIFFERS: our algebra is on tfl ops.
// CHECK-LABEL: @leaves_tf_algebra
// CHECK-COUNT-2: tf.Neg
func.func @leaves_tf_algebra(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  %1 = "tf.Neg"(%0) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
