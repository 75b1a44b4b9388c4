// RUN: tflc opt %s --split-input-file --tfl-partitioned-topological-sort | filecheck %s
// ORACLE: tensorflow func.func(tfl-partitioned-topological-sort)

// TensorFlow cannot parse tfl ops, so StableHLO stands for the builtins.
// CHECK-LABEL: @groups
// CHECK-NEXT: stablehlo.negate
// CHECK-NEXT: stablehlo.exponential
// CHECK-NEXT: tf.Erf
// CHECK-NEXT: tf.Lgamma
// CHECK-NEXT: stablehlo.add
!f = tensor<2xf32>
func.func @groups(%x: !f) -> !f {
  %0 = "stablehlo.negate"(%x) : (!f) -> !f
  %1 = "tf.Erf"(%0) : (!f) -> !f
  %2 = "stablehlo.exponential"(%0) : (!f) -> !f
  %3 = "tf.Lgamma"(%2) : (!f) -> !f
  %4 = "stablehlo.add"(%1, %3) : (!f, !f) -> !f
  return %4 : !f
}
