// RUN: tflc opt %s --tfl-prepare-quantize='input-ranges=0|1,-1|1 quantize-allowlist=other' | filecheck %s
// ORACLE: litert-converter func.func(tfl-prepare-quantize{input-ranges=0|1,-1|1 quantize-allowlist=other})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{input-ranges=0|1,-1|1 quantize-allowlist=other quantize-signed=true})

// CHECK-LABEL: @main
// CHECK-DAG: "tfl.quantize"(%arg0){{.*}}<u8:f32, 0.00392156862745098>>}
// CHECK-DAG: "tfl.quantize"(%arg1){{.*}}<u8:f32, 0.00784313725490196:128>>}
// CHECK: "tfl.logistic"
// CHECK-NEXT: "tfl.quantize"{{.*}}<u8:f32, 0.00390625>>, volatile}
!f = tensor<2xf32>
func.func @main(%x: !f, %y: !f) -> !f {
  %0 = "tfl.add"(%x, %y) {fused_activation_function = "NONE"} : (!f, !f) -> !f
  %1 = "tfl.logistic"(%0) : (!f) -> !f
  return %1 : !f
}

// CHECK-LABEL: @other
// CHECK-NEXT: "tfl.quantize"(%arg0){{.*}}<u8:f32, 1.0>>}
func.func @other(%x: !f) -> !f {
  %0 = "tfl.sin"(%x) : (!f) -> !f
  return %0 : !f
}
