// RUN: tflc opt %s --tfl-target-annotation=device-specs=GPU,CPU | filecheck %s --check-prefix MARK
// RUN: tflc opt %s --tfl-target-annotation --tfl-raise-target-subgraphs | filecheck %s --check-prefix RAISE
// RUN: tflc opt %s --tfl-target-annotation --tfl-raise-target-subgraphs=skip-raise-cpu-ops | filecheck %s --check-prefix SKIP
// RUN: tflc opt %s --tfl-target-annotation --tfl-raise-target-subgraphs | tflc opt - --tfl-get-alternative-subgraph | tflc opt - --tfl-compute-cost | tflc opt - --tfl-pick-subgraphs | filecheck %s --check-prefix PICK
// RUN: not tflc opt %s --tfl-target-annotation --tfl-raise-target-subgraphs --tfl-pick-subgraphs 2>&1 | filecheck %s --check-prefix COST
// RUN: not tflc opt %s --tfl-target-annotation=device-specs=NNAPI 2>&1 | filecheck %s --check-prefix NAME
// COST: has no tac.cost in microseconds; run tfl-compute-cost first
// NAME: there is no device 'NNAPI'

// MARK-LABEL: @large
// MARK: "tfl.batch_matmul"{{.*}}tac.device = "GPU", tac.inference_type = "FLOAT"
// MARK: "tfl.log_softmax"{{.*}}tac.device = "CPU"
// RAISE-LABEL: @large
// RAISE-NEXT: call{{.*}}@func_0_GPU_FLOAT{{.*}}tac.interface_name = "func_0"
// RAISE-NEXT: call{{.*}}@func_1_CPU_FLOAT
// RAISE-NEXT: call{{.*}}@func_2_GPU_FLOAT
// RAISE-NEXT: return
// SKIP-LABEL: @large
// SKIP-NEXT: call{{.*}}@func_0_GPU_FLOAT
// SKIP-NEXT: "tfl.log_softmax"
// PICK-LABEL: @large
// PICK-NEXT: call{{.*}}@func_0_GPU_FLOAT
// PICK-NEXT: call{{.*}}@func_1_GPU_FLOAT
// PICK-NEXT: call{{.*}}@func_2_GPU_FLOAT
!large = tensor<512x512xf32>
func.func @large(%x: !large, %y: !large) -> !large {
  %0 = "tfl.batch_matmul"(%x, %y) {adj_x = false, adj_y = false} : (!large, !large) -> !large
  %1 = "tfl.log_softmax"(%0) : (!large) -> !large
  %2 = "tfl.batch_matmul"(%1, %y) {adj_x = false, adj_y = false} : (!large, !large) -> !large
  return %2 : !large
}

// MARK-LABEL: @small
// MARK: "tfl.relu"{{.*}}tac.device = "GPU", tac.inference_type = "QUANTIZED_INT8"
// RAISE-LABEL: @small
// RAISE-NEXT: call{{.*}}@func_3_GPU_QUANTIZED_INT8
// PICK-LABEL: @small
// PICK-NEXT: call{{.*}}@func_3_CPU_QUANTIZED_INT8{{.*}}tac.device = "CPU"
!small = tensor<4x!quant.uniform<i8:f32, 0.5>>
func.func @small(%x: !small) -> !small {
  %0 = "tfl.relu"(%x) : (!small) -> !small
  return %0 : !small
}

// RAISE: func.func private @func_0_GPU_FLOAT{{.*}}tac.device = "GPU", tac.inference_type = "FLOAT", tac.interface_name = "func_0"
// RAISE-NEXT: "tfl.batch_matmul"
// PICK: func.func private @func_1_GPU_FLOAT{{.*}}tac.cost =
// PICK: "tfl.reduce_max"{{.*}}tac.device = "GPU"
