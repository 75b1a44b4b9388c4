// RUN: tflc opt %s --split-input-file --tfl-post-quantize | filecheck %s --check-prefixes=CHECK,FLOATS
// RUN: tflc opt %s --split-input-file --tfl-post-quantize='emit-quant-adaptor-ops=false enable-no-side-effect=Mine=true' | filecheck %s --check-prefixes=CHECK,BYTES
// ORACLE: litert-converter func.func(tfl-post-quantize)
// ORACLE: litert-converter func.func(tfl-post-quantize{emit-quant-adaptor-ops=false enable-no-side-effect=Mine=true})

// FLOATS: @adapts(%arg0: tensor<2xf32>, %arg1: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
// FLOATS: custom_code = "Mine"
// BYTES: @adapts(%arg0: tensor<2x!quant.uniform<i8:f32, 0.5:1>>, %arg1: tensor<2xf32>) -> (tensor<2x!quant.uniform<i8:f32, 0.25>>, tensor<2xf32>)
// BYTES-NOT: custom_code = "Mine"
// CHECK: custom_code = "Other"
!f = tensor<2xf32>
!a = tensor<2x!quant.uniform<i8:f32, 0.5:1>>
!b = tensor<2x!quant.uniform<i8:f32, 0.25>>
func.func @adapts(%x: !f, %also_returned: !f) -> (!f, !f) {
  %0 = "tfl.quantize"(%x) {qtype = !a} : (!f) -> !a
  %1 = "tfl.quantize"(%also_returned) {qtype = !a} : (!f) -> !a
  %2 = "tfl.add"(%0, %1) {fused_activation_function = "NONE"} : (!a, !a) -> !b
  %3 = "tfl.dequantize"(%2) : (!b) -> !f
  %4 = "tfl.custom"(%also_returned) {custom_code = "Mine", custom_option = #tfl<const_bytes : "0x">} : (!f) -> !f
  %5 = "tfl.custom"(%also_returned) {custom_code = "Other", custom_option = #tfl<const_bytes : "0x">} : (!f) -> !f
  return %3, %also_returned : !f, !f
}

// -----

// CHECK-LABEL: @drops_only_volatile_pairs
// CHECK-NEXT: tfl.exp
// CHECK-NEXT: tfl.sin
// CHECK-NEXT: tfl.quantize
// CHECK-NEXT: tfl.dequantize
// CHECK-NEXT: tfl.cos
// CHECK-NEXT: tfl.quantize
// FLOATS-NEXT: tfl.dequantize
// CHECK-NEXT: return
!f = tensor<2xf32>
!q = tensor<2x!quant.uniform<i8:f32, 0.5:1>>
func.func @drops_only_volatile_pairs(%x: !f) -> !f {
  %0 = "tfl.exp"(%x) : (!f) -> !f
  %1 = "tfl.quantize"(%0) {qtype = !q, volatile} : (!f) -> !q
  %2 = "tfl.dequantize"(%1) : (!q) -> !f
  %3 = "tfl.sin"(%2) : (!f) -> !f
  %4 = "tfl.quantize"(%3) {qtype = !q} : (!f) -> !q
  %5 = "tfl.dequantize"(%4) : (!q) -> !f
  %6 = "tfl.cos"(%5) : (!f) -> !f
  %7 = "tfl.quantize"(%6) {qtype = !q, volatile} : (!f) -> !q
  %8 = "tfl.dequantize"(%7) : (!q) -> !f
  return %8 : !f
}
