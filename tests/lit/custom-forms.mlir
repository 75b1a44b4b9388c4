// Upstream must read what we print as it reads the original.
// RUN: tflc opt %s --split-input-file | filecheck %s
// ORACLE: tensorflow symbol-dce

// CHECK-LABEL: @dataflow
// CHECK: %1:3 = "tf_executor.NextIteration.Source"() : () -> (tensor<*xi32>, !tf_executor.token, !tf_executor.control)
// CHECK: "tf_executor.Enter"(%arg0) {frame_name = "loop", is_constant = true, parallel_iterations = 3 : i64}
// CHECK: "tf_executor.Merge"
// CHECK: tf_executor.island(%{{.*}}#2) wraps "tf.Less"
// CHECK: "tf_executor.NextIteration.Sink"(%1#1,
func.func @dataflow(%x: tensor<*xi32>) -> tensor<*xi32> {
  %0 = tf_executor.graph {
    %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<*xi32>
    %entered, %c1 = tf_executor.Enter %x frame "loop" parallel_iterations 3 constant : tensor<*xi32>
    %merged, %index, %c2 = tf_executor.Merge %entered, %next : tensor<*xi32>
    %less, %c3 = tf_executor.island(%c2) wraps "tf.Less"(%merged, %merged) : (tensor<*xi32>, tensor<*xi32>) -> tensor<i1>
    %go, %c4 = tf_executor.LoopCond %less : tensor<i1>
    %no, %yes, %c5 = tf_executor.Switch %merged, %go : tensor<*xi32>
    %ways:3 = tf_executor._SwitchN %yes, %index of 2 (%c5) : tensor<*xi32>
    %c6 = tf_executor.ControlTrigger %c1, %c3
    tf_executor.NextIteration.Sink[%token] %ways#1, %c6 : tensor<*xi32>
    %out, %c7 = tf_executor.Exit %no : tensor<*xi32>
    tf_executor.fetch %out : tensor<*xi32>
  }
  return %0 : tensor<*xi32>
}

// -----

// CHECK-LABEL: @devices
// CHECK: "tf_device.replicate"(%arg0, %arg1, %arg0) ({
// CHECK: }) {n = 2 : i32, operandSegmentSizes = array<i32: 2, 1>}
func.func @devices(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %0:2 = tf_device.replicate([%a, %b] as %each: tensor<f32>, %a as %shared: tensor<f32>) {n = 2 : i32} {
    %1 = "tf_device.launch"() <{device = "/CPU:0"}> ({
      %2 = "tf.AddV2"(%each, %shared) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      tf_device.return %2 : tensor<f32>
    }) : () -> tensor<f32>
    tf_device.return %1 : tensor<f32>
  }
  return %0#1 : tensor<f32>
}

// -----

// CHECK: "ml_program.global"() {is_mutable, sym_name = "count", sym_visibility = "private", type = tensor<f32>, value = dense<1.0> : tensor<f32>}
// CHECK: "ml_program.global_load"() {global = @count} : () -> tensor<f32>
// CHECK: arith.constant dense<2.0> : tensor<f32>
// CHECK: "ml_program.global_store"
ml_program.global private mutable @count(dense<1.0> : tensor<f32>) : tensor<f32>
func.func @globals() -> tensor<f32> {
  %0 = ml_program.global_load @count : tensor<f32>
  %two = arith.constant dense<2.0> : tensor<f32>
  ml_program.global_store @count = %two : tensor<f32>
  return %0 : tensor<f32>
}
