// RUN: tflc opt %s --split-input-file --quant-lift-quantizable-spots-as-functions-drq | filecheck %s --check-prefixes=CHECK,DRQ
// RUN: tflc opt %s --split-input-file --quant-lift-quantizable-spots-as-functions-drq='quantization-method=weight_only target-opset=XLA' | filecheck %s --check-prefixes=CHECK,WEIGHTS
// RUN: tflc opt %s --split-input-file --quant-lift-quantizable-spots-as-functions-drq='min-num-elements-for-weights=3 target-opset=UNIFORM_QUANTIZED' | filecheck %s --check-prefix=FEWER
// ORACLE: tensorflow quant-lift-quantizable-spots-as-functions-drq
// ORACLE: tensorflow quant-lift-quantizable-spots-as-functions-drq{quantization-method=weight_only target-opset=XLA}
// ORACLE: tensorflow quant-lift-quantizable-spots-as-functions-drq{quantization-method=weight_only target-opset=UNIFORM_QUANTIZED}
// ORACLE: tensorflow quant-lift-quantizable-spots-as-functions-drq{min-num-elements-for-weights=3 target-opset=UNIFORM_QUANTIZED}

// CHECK-LABEL: @convolves
// CHECK: "tf.PartitionedCall"(%arg0, %{{.*}}) {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_conv2d_fn_1}
// CHECK: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_depthwise_conv2d_fn_1}
// DRQ: {config = "", {{.*}}f = @composite_conv3d_fn_1}
// WEIGHTS: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_conv3d_fn_1}
// CHECK: func.func private @composite_conv2d_fn_1({{.*}} attributes {tf_quant.composite_function}
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1) {attr_map = "0:strides,1:use_cudnn_on_gpu,2:padding,3:explicit_paddings,4:dilations"
// FEWER: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_conv2d_fn_1}
// FEWER: {config = "", {{.*}}f = @composite_depthwise_conv2d_fn_1}
!x = tensor<1x4x4x2xf32>
!v = tensor<1x2x4x4x2xf32>
func.func @convolves(%x: !x, %v: !v) -> (!x, !v) {
  %w = "tf.Const"() {value = dense<1.0> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %d = "tf.Const"() {value = dense<1.0> : tensor<1x1x2x1xf32>} : () -> tensor<1x1x2x1xf32>
  %k = "tf.Const"() {value = dense<1.0> : tensor<1x1x1x2x2xf32>} : () -> tensor<1x1x1x2x2xf32>
  %0 = "tf.Conv2D"(%x, %w) {dilations = [1, 1, 1, 1], explicit_paddings = [], padding = "SAME", strides = [1, 1, 1, 1], use_cudnn_on_gpu = true} : (!x, tensor<1x1x2x2xf32>) -> !x
  %1 = "tf.DepthwiseConv2dNative"(%0, %d) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<1x1x2x1xf32>) -> !x
  %2 = "tf.Conv3D"(%v, %k) {padding = "SAME", strides = [1, 1, 1, 1, 1]} : (!v, tensor<1x1x1x2x2xf32>) -> !v
  return %1, %2 : !x, !v
}

// -----

// CHECK-LABEL: @multiplies_and_gathers
// CHECK: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_matmul_fn_2}
// CHECK: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_matmul_fn_1}
// CHECK: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_gather_fn_1}
// DRQ: {config = "", {{.*}}f = @composite_batch_matmul_fn_1}
// WEIGHTS: {_tfl_quant_trait = "fully_quantizable", {{.*}}f = @composite_batch_matmul_fn_1}
// FEWER: {config = "", {{.*}}f = @composite_gather_fn_1}
!m = tensor<2x2xf32>
func.func @multiplies_and_gathers(%x: !m, %rows: tensor<2xi32>) -> (!m, !m) {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 4.0]]> : !m} : () -> !m
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.MatMul"(%x, %w) : (!m, !m) -> !m
  %1 = "tf.MatMul"(%0, %w) {transpose_a = false, transpose_b = true} : (!m, !m) -> !m
  %2 = "tf.GatherV2"(%w, %rows, %axis) {batch_dims = 0} : (!m, tensor<2xi32>, tensor<i32>) -> !m
  %3 = "tf.BatchMatMulV2"(%2, %w) : (!m, !m) -> !m
  return %1, %3 : !m, !m
}

// -----

// CHECK-LABEL: @leaves_computed_weights_and_channels_first
// CHECK-NOT: tf.PartitionedCall
// CHECK: return
!m = tensor<2x2xf32>
!x = tensor<1x2x4x4xf32>
func.func @leaves_computed_weights_and_channels_first(%m: !m, %x: !x) -> (!m, !x) {
  %w = "tf.Const"() {value = dense<1.0> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %0 = "tf.MatMul"(%m, %m) : (!m, !m) -> !m
  %1 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<1x1x2x2xf32>) -> !x
  return %0, %1 : !m, !x
}
