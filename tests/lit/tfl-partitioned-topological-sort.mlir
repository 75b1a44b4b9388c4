// RUN: tflc opt %s --split-input-file --tfl-partitioned-topological-sort | filecheck %s
// ORACLE: litert-converter func.func(tfl-partitioned-topological-sort)

// CHECK-LABEL: @groups_custom_ops
// CHECK-NEXT: tfl.neg
// CHECK-NEXT: tfl.exp
// CHECK-NEXT: FlexErf
// CHECK-NEXT: FlexLgamma
!f = tensor<2xf32>
func.func @groups_custom_ops(%x: !f) -> (!f, !f) {
  %0 = "tfl.neg"(%x) : (!f) -> !f
  %1 = "tfl.custom"(%0) {custom_code = "FlexErf", custom_option = #tfl<const_bytes : "0x">} : (!f) -> !f
  %2 = "tfl.exp"(%0) : (!f) -> !f
  %3 = "tfl.custom"(%2) {custom_code = "FlexLgamma", custom_option = #tfl<const_bytes : "0x">} : (!f) -> !f
  return %1, %3 : !f, !f
}

// -----

// DIFFERS: upstream starts with the first op's kind, and makes three runs of it.
// CHECK-LABEL: @starts_where_fewer_runs_follow
// CHECK-NEXT: FlexErf
// CHECK-NEXT: tfl.neg
// CHECK-NEXT: tfl.add
!f = tensor<2xf32>
func.func @starts_where_fewer_runs_follow(%x: !f) -> !f {
  %0 = "tfl.neg"(%x) : (!f) -> !f
  %1 = "tfl.custom"(%x) {custom_code = "FlexErf", custom_option = #tfl<const_bytes : "0x">} : (!f) -> !f
  %2 = "tfl.add"(%0, %1) {fused_activation_function = "NONE"} : (!f, !f) -> !f
  return %2 : !f
}
