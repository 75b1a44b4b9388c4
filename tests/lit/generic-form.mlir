// What we know nothing of survives, and the generic form reads back as the custom one.
// RUN: tflc opt %s | filecheck %s
// RUN: tflc opt %s --mlir-print-op-generic | tflc opt | filecheck %s
// RUN: tflc opt %s --canonicalize --cse --symbol-dce --tf-shape-inference | filecheck %s
// RUN: tflc opt %s --mlir-print-op-generic | filecheck %s --check-prefix=GENERIC

// GENERIC: "builtin.module"() <{sym_name = "named"}> ({
// GENERIC: "func.func"() <{arg_attrs = [{my.role = "x"}, {}], function_type = (tensor<?x2xf32>, !my.handle<1, "a>b">) -> index, sym_name = "f"}> ({
// GENERIC: "func.return"

#map = affine_map<(d0) -> (d0 + 1)>
!handle = !my.handle<1, "a>b">

// CHECK: module @named attributes {my.unit} {
module @named attributes {my.unit} {
  // CHECK-NEXT: "my.global"() {sym_name = "g"} : () -> ()
  "my.global"() {sym_name = "g"} : () -> ()
  // CHECK-NEXT: func.func @f(%arg0: tensor<?x2xf32> {my.role = "x"}, %arg1: !my.handle<1, "a>b">) -> index {
  func.func @f(%x: tensor<?x2xf32> {my.role = "x"}, %h: !handle) -> index {
    // CHECK-NEXT: %0:2 = "my.op"(%arg0, %arg1) <{kept = 3 : ui8}> {
    // CHECK-SAME: array = array<i32: 1, 2>
    // CHECK-SAME: double = 0.1 : f64
    // CHECK-SAME: map = affine_map<(d0) -> (d0 + 1)>
    // CHECK-SAME: nan = 0x7F800001 : f32
    // CHECK-SAME: nested = {list = [unit, @g::@h, -1], "odd name" = memref<2xf32>}
    // CHECK-SAME: own = #my.attr<[1, {a}]>
    // CHECK-SAME: text = "\0A\22\C3\A9"
    // CHECK-SAME: -> (index, tensor<2xf8E5M2>)
    %n, %small = "my.op"(%x, %h) <{kept = 3 : ui8}> {
      text = "\n\"é", own = #my.attr<[1, {a}]>, map = #map, array = array<i32: 1, 2>, double = 0.1, nan = 0x7F800001 : f32,
      nested = {list = [unit, @g::@h, -1], "odd name" = memref<2xf32>}
    } : (tensor<?x2xf32>, !handle) -> (index, tensor<2xf8E5M2>)
    // CHECK-NEXT: "my.loop"() ({
    // CHECK-NEXT: ^bb0(%arg2: i32):
    // CHECK-NEXT: "my.end"(%arg2, %0#1)
    // CHECK-NEXT: }, {
    // CHECK-NEXT: }) : () -> ()
    "my.loop"() ({
    ^entry(%i: i32):
      "my.end"(%i, %small) : (i32, tensor<2xf8E5M2>) -> ()
    }, {}) : () -> ()
    // CHECK-NEXT: return %0#0 : index
    return %n : index
  }
}
