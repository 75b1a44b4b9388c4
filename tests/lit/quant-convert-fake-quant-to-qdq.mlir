// RUN: tflc opt %s --split-input-file --verify-diagnostics --quant-convert-fake-quant-to-qdq | filecheck %s
// ORACLE: tensorflow func.func(quant-convert-fake-quant-to-qdq)

// CHECK-LABEL: @has_attributes
// CHECK-NEXT: %[[Q:.*]] = "quantization.qcast"(%arg0){{.*}}<i8:f32, 0.00117647060{{.*}}:-43>
// CHECK-NEXT: "quantization.dcast"(%[[Q]])
// CHECK-NEXT: "quantization.qcast"{{.*}}<i8<-127:127>:f32, 0.00787401574{{[0-9]*}}>
// CHECK-NEXT: "quantization.dcast"
// CHECK-NEXT: "tf.FakeQuantWithMinMaxArgs"{{.*}}num_bits = 4
!f = tensor<2x3xf32>
func.func @has_attributes(%x: !f) -> (!f, !f, !f) {
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -0.1 : f32, max = 0.2 : f32} : (!f) -> !f
  %1 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -1.0 : f32, max = 1.0 : f32, narrow_range = true} : (!f) -> !f
  %2 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -1.0 : f32, max = 1.0 : f32, num_bits = 4} : (!f) -> !f
  return %0, %1, %2 : !f, !f, !f
}

// -----

// CHECK-LABEL: @has_constant_bounds
// CHECK-NOT: tf.Identity
// CHECK: "quantization.qcast"{{.*}}<i8:f32, 0.0215686274{{.*}}:-128>
// CHECK: "tf.FakeQuantWithMinMaxVars"
!f = tensor<3xf32>
!s = tensor<f32>
func.func @has_constant_bounds(%x: !f, %unknown: !s) -> (!f, !f) {
  %weights = "tf.Const"() {value = dense<[1.0, 2.0, 7.0]> : !f} : () -> !f
  %low = "tf.Const"() {value = dense<0.5> : !s} : () -> !s
  %high = "tf.Const"() {value = dense<6.0> : !s} : () -> !s
  %read = "tf.Identity"(%high) : (!s) -> !s
  %0 = "tf.FakeQuantWithMinMaxVars"(%weights, %low, %read) : (!f, !s, !s) -> !f
  %1 = "tf.FakeQuantWithMinMaxVars"(%x, %low, %unknown) : (!f, !s, !s) -> !f
  return %0, %1 : !f, !f
}

// -----

// CHECK-LABEL: @has_channels
// CHECK: "quantization.qcast"(%arg0){{.*}}<i8:f32:1, {0.00784{{[0-9]*}}:-1,3.92{{[0-9]*}}e-09,0.00588{{[0-9]*}}:-128}>
// CHECK: "tf.FakeQuantWithMinMaxVarsPerChannel"(%arg1
!f = tensor<2x3xf32>
!u = tensor<*xf32>
!c = tensor<3xf32>
func.func @has_channels(%x: !f, %unranked: !u) -> (!f, !u) {
  %low = "tf.Const"() {value = dense<[-1.0, 0.0, 0.5]> : !c} : () -> !c
  %high = "tf.Const"() {value = dense<[1.0, 0.0, 2.0]> : !c} : () -> !c
  %0 = "tf.FakeQuantWithMinMaxVarsPerChannel"(%x, %low, %high) : (!f, !c, !c) -> !f
  %1 = "tf.FakeQuantWithMinMaxVarsPerChannel"(%unranked, %low, %high) : (!u, !c, !c) -> !u
  return %0, %1 : !f, !u
}

// -----

// DIFFERS: zero lies between two levels, and we take the one that TensorFlow's kernel takes.
// CHECK-LABEL: @breaks_a_tie
// CHECK-NEXT: "quantization.qcast"{{.*}}<i8:f32, 0.0235294117{{[0-9]*}}>
func.func @breaks_a_tie(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -3.0 : f32, max = 3.0 : f32} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// -----

func.func @has_no_range(%x: tensor<3xf32>) -> tensor<3xf32> {
  // expected-error @below {{has an invalid range}}
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = 2.0 : f32, max = 1.0 : f32} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
