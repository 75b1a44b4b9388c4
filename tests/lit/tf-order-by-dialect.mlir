// RUN: tflc opt %s --split-input-file --tf-order-by-dialect | filecheck %s
// ORACLE: tensorflow tf-order-by-dialect

// CHECK-LABEL: @groups
// CHECK-NEXT: tf.Neg
// CHECK-NEXT: tf.Exp
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: stablehlo.sine
// CHECK-NEXT: tf.AddV2
!f = tensor<f32>
func.func @groups(%x: !f) -> !f {
  %0 = "tf.Neg"(%x) : (!f) -> !f
  %1 = "stablehlo.abs"(%x) : (!f) -> !f
  %2 = "tf.Exp"(%0) : (!f) -> !f
  %3 = "stablehlo.sine"(%1) : (!f) -> !f
  %4 = "tf.AddV2"(%2, %3) : (!f, !f) -> !f
  return %4 : !f
}

// -----

// CHECK-LABEL: @keeps_a_read_behind_a_write
// CHECK-NEXT: tf.Neg
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: tf.AssignVariableOp
// CHECK-NEXT: tf.ReadVariableOp
!f = tensor<f32>
!r = tensor<!tf_type.resource<!f>>
func.func @keeps_a_read_behind_a_write(%x: !f, %v: !r) -> (!f, !f) {
  %0 = "tf.Neg"(%x) : (!f) -> !f
  %1 = "stablehlo.abs"(%x) : (!f) -> !f
  "tf.AssignVariableOp"(%v, %1) : (!r, !f) -> ()
  %2 = "tf.ReadVariableOp"(%v) : (!r) -> !f
  return %0, %2 : !f, !f
}

// -----

// CHECK-LABEL: @waits_for_what_a_region_reads
// CHECK-NEXT: tf.Neg
// CHECK-NEXT: stablehlo.abs
// CHECK-NEXT: tf.IfRegion
!f = tensor<f32>
func.func @waits_for_what_a_region_reads(%x: !f, %c: tensor<i1>) -> !f {
  %0 = "tf.Neg"(%x) : (!f) -> !f
  %1 = "stablehlo.abs"(%x) : (!f) -> !f
  %2 = "tf.IfRegion"(%c) ({
    "tf.Yield"(%1) : (!f) -> ()
  }, {
    "tf.Yield"(%0) : (!f) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> !f
  return %2 : !f
}

// -----

// DIFFERS: to us, the two arguments may be one variable.
// CHECK-LABEL: @keeps_two_arguments_in_order
// CHECK: tf.AssignVariableOp
// CHECK-NEXT: tf.ReadVariableOp
!f = tensor<f32>
!r = tensor<!tf_type.resource<!f>>
func.func @keeps_two_arguments_in_order(%x: !f, %a: !r, %b: !r) -> (!f, !f) {
  %0 = "tf.Neg"(%x) : (!f) -> !f
  %1 = "stablehlo.abs"(%x) : (!f) -> !f
  "tf.AssignVariableOp"(%a, %1) : (!r, !f) -> ()
  %2 = "tf.ReadVariableOp"(%b) : (!r) -> !f
  return %0, %2 : !f, !f
}
