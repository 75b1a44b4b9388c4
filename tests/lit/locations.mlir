// RUN: tflc opt %s --split-input-file | filecheck %s --check-prefix=PLAIN
// RUN: tflc opt %s --split-input-file --mlir-print-debuginfo --tfl-legalize-tf | filecheck %s

// PLAIN: @named
// PLAIN-NOT: loc(

// A location survives a rewrite, with its aliases spelt out.
// CHECK: "tfl.tanh"{{.*}} loc(fused["Tanh:", callsite("layer/Tanh"("model.py":7:3) at unknown)])
#early = loc("model.py":7:3)
func.func @named(%x: tensor<f32> loc("x")) -> tensor<f32> {
  %0 = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32> loc(#late)
  return %0 : tensor<f32> loc(unknown)
} loc(#late)
#late = loc(fused["Tanh:", callsite("layer/Tanh"(#early) at unknown)])

// -----

// CHECK: "tfl.tanh"{{.*}}locations.mlir":20:8)
func.func @unnamed(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Tanh"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
