// RUN: tflc opt %s --symbol-dce | filecheck %s
// ORACLE: tensorflow symbol-dce

// CHECK-NOT: unused
// CHECK: @declared
// CHECK-NOT: unused
// CHECK: @main
// CHECK: func.func private @called
// CHECK: func.func private @named_by_an_unknown_op
// CHECK-NOT: unused
func.func private @unused_declaration()
func.func private @declared()
func.func @main() {
  call @called() : () -> ()
  "tf.Mine"() {hooks = {first = [@named_by_an_unknown_op]}} : () -> ()
  return
}
func.func private @called() {
  call @declared() : () -> ()
  return
}
func.func private @named_by_an_unknown_op() {
  return
}
func.func private @unused_and_recursive() {
  call @unused_and_recursive() : () -> ()
  call @unused_declaration() : () -> ()
  return
}
