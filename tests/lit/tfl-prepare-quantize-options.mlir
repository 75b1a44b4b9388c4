// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true' | filecheck %s
// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true disable-per-channel legacy-float-scale' | filecheck %s --check-prefix=COARSE
// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true activation-number-of-bits=16' | filecheck %s --check-prefix=WIDE
// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true qdq-conversion-mode=Strict' | filecheck %s --check-prefix=STRICT
// RUN: tflc opt %s --tfl-prepare-quantize='quantize-signed=true post-training-quantize=true qdq-conversion-mode=Static' | filecheck %s --check-prefix=STATIC
// RUN: tflc opt %s --tfl-prepare-quantize=input-ranges=-1|1 | filecheck %s --check-prefix=UNSIGNED
// RUN: tflc opt %s --tfl-prepare-quantize 2>&1 | filecheck %s --check-prefix=IDLE
// RUN: not tflc opt %s --tfl-prepare-quantize=input-ranges=0|1,0|1 2>&1 | filecheck %s --check-prefix=COUNT
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true post-training-quantize=true})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true post-training-quantize=true disable-per-channel=true legacy-float-scale=true})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true post-training-quantize=true qdq-conversion-mode=Strict})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{quantize-signed=true post-training-quantize=true qdq-conversion-mode=Static})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{post-training-quantize=true})
// ORACLE: litert-converter func.func(tfl-prepare-quantize{disable-set-input-nodes-quantization-params=true quantize-signed=true})
// ORACLE: litert-converter func.func(tfl-prepare-quantize)

// CHECK: "tfl.quantize"(%arg0){{.*}}<i8:f32, 0.01568627450980392:-64>
// CHECK: "tfl.quantize"{{.*}}<i8<-127:127>:f32:0, {0.007874015748031496,0.015748031496062992}>
// CHECK: "tfl.quantize"{{.*}}<i32:f32:0, {0.000123513972{{.*}},0.000247027945{{.*}}}>
// CHECK: "tfl.fully_connected"
// CHECK: "tfl.quantize"{{.*}}<i8:f32, 0.0058823529411764705:42>
// CHECK: "tfl.add"
// CHECK: "tfl.tanh"
// CHECK-NEXT: "tfl.quantize"{{.*}}<i8:f32, 0.0078125>

// COARSE: <i8<-127:127>:f32, 0.015748031437397003>
// WIDE: "tfl.quantize"(%arg0){{.*}}<i16:f32, 9.155552842799158e-05>
// WIDE: <i64:f32:0,
// STRICT-COUNT-3: "tfl.quantize"
// STRICT-NOT: "tfl.quantize"
// STATIC: "tfl.tanh"
// STATIC-NEXT: return
// UNSIGNED: "tfl.quantize"(%arg0){{.*}}<u8:f32, 0.00784313725490196:128>>}
// UNSIGNED: <u8<1:255>:f32, 0.00984251968503937:52>
// IDLE: give input-ranges, or set post-training-quantize
// COUNT: error: there are 2 input-ranges for the 1 arguments
!x = tensor<1x2xf32>
!f = tensor<2xf32>
func.func @main(%x: !x) -> !x {
  %w = arith.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[0.75, -1.0]> : !f
  %c = arith.constant dense<[0.5, -1.0]> : !f
  %0 = "quantfork.stats"(%x) {layerStats = dense<[-1.0, 3.0]> : !f} : (!x) -> !x
  %1 = "tfl.fully_connected"(%0, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!x, tensor<2x2xf32>, !f) -> !x
  %2 = "quantfork.stats"(%1) {layerStats = dense<[-4.0, 6.0]> : !f} : (!x) -> !x
  %3 = "tfl.add"(%2, %c) {fused_activation_function = "NONE"} : (!x, !f) -> !x
  %4 = "quantfork.stats"(%3) {layerStats = dense<[-5.0, 7.0]> : !f} : (!x) -> !x
  %5 = "tfl.tanh"(%4) : (!x) -> !x
  return %5 : !x
}
