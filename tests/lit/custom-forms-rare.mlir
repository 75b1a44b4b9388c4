// Upstream must read what we print as it reads the original.
// RUN: tflc opt %s --split-input-file | tflc opt --split-input-file | filecheck %s
// ORACLE: tensorflow tf-strip-tf-attributes

// CHECK: "tf_device.remote_run"(%arg0) {callee = @reaches_out, host = "/job:worker"}
// CHECK-NEXT: "tf_device.send"(%arg0) {dst_host = "/job:worker", key = "there"}
// CHECK-NEXT: "tf_device.receive"() {key = "back", src_host = "/job:worker"}
// CHECK-NEXT: %[[F:.*]] = "func.constant"() {value = @reaches_out}
// CHECK-NEXT: "func.call_indirect"(%[[F]], %arg0)
func.func @reaches_out(%x: tensor<f32>) {
  %0 = tf_device.remote_run "/job:worker" @reaches_out(%x) : (tensor<f32>) -> tensor<f32>
  tf_device.send %x "there" "/job:worker" : tensor<f32>
  %1 = tf_device.receive "back" "/job:worker" : tensor<f32>
  %f = constant @reaches_out : (tensor<f32>) -> ()
  call_indirect %f(%x) : (tensor<f32>) -> ()
  return
}

// -----

// CHECK: "ml_program.return"
// CHECK: %[[T:.*]] = "ml_program.token"()
// CHECK-NEXT: %[[L:.*]]:2 = "ml_program.global_load_graph"() {global = @g}
// CHECK-NEXT: "ml_program.global_store_graph"(%[[L]]#0, %[[T]], %[[L]]#1) {global = @g}
ml_program.global private mutable @g(dense<1.0> : tensor<f32>) : tensor<f32>
ml_program.func private @declared(i32) -> i32
ml_program.func @same(%x: i32) -> i32 {
  ml_program.return %x : i32
}
ml_program.subgraph @ordered(%x: i32) -> i32 {
  %start = ml_program.token
  %0, %loaded = ml_program.global_load_graph @g ordering(() -> !ml_program.token) : tensor<f32>
  %stored = ml_program.global_store_graph @g = %0 ordering(%start, %loaded -> !ml_program.token) : tensor<f32>
  ml_program.output %x : i32
}
