// RUN: tflc opt %s --split-input-file --quant-add-quantization-unit-loc --quant-add-quantization-unit-loc --mlir-print-debuginfo | filecheck %s
// test_upstream_passes.py compares the locations with upstream's.

// CHECK-LABEL: @has_imported_locations
// CHECK-NEXT: loc(callsite("dense/MatMul@inner"("MatMul") at "QuantizationUnit(\0A\06MatMul\12\0Cdense/MatMul\1A\05inner)"))
// CHECK-NEXT: loc(callsite("mix@has_imported_locations"("Einsum") at "QuantizationUnit(\0A\06Einsum\12\03mix\1A\16has_imported_locations)"))
// CHECK-NEXT: "tf.Relu"{{.*}} loc(fused["Relu:", "dense/Relu"])
// CHECK-NEXT: "tf.MatMul"{{.*}} loc("model.py":1:2)
!m = tensor<4x4xf32>
func.func @has_imported_locations(%m: !m) -> !m {
  %0 = "tf.MatMul"(%m, %m) : (!m, !m) -> !m loc(fused["MatMul:", "dense/MatMul@inner"])
  %1 = "tf.BatchMatMulV2"(%0, %m) : (!m, !m) -> !m loc(fused["Einsum:", callsite("mix"("a.py":1:2) at "b.py":3:4)])
  %2 = "tf.Relu"(%1) : (!m) -> !m loc(fused["Relu:", "dense/Relu"])
  %3 = "tf.MatMul"(%2, %m) : (!m, !m) -> !m loc("model.py":1:2)
  return %3 : !m
}

// -----

// Upstream leaves a bare name, and that is what we print for a model's nodes.
// CHECK: loc(callsite("dense@f"("MatMul") at "QuantizationUnit(\0A\06MatMul\12\05dense\1A\01f)"))
!m = tensor<4x4xf32>
func.func @f(%m: !m) -> !m {
  %0 = "tf.MatMul"(%m, %m) : (!m, !m) -> !m loc("dense")
  return %0 : !m
}
