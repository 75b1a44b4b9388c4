// RUN: tflc opt %s --tf-shape-inference='input-arg-shapes=4,?,3:3' | filecheck %s
// RUN: not tflc opt %s --tf-shape-inference='input-arg-shapes=4,2:3' 2>&1 | filecheck %s --check-prefix=RANK
// ORACLE: tensorflow tf-shape-inference{input-arg-shapes=4,2,3:3}

// CHECK: @main(%arg0: tensor<4x?x3xf32>, %arg1: tensor<3xf32>) -> tensor<4x?x3xf32>
// RANK: error: input-arg-shapes gives '4,2' for an argument that is float32[?,?,3]
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @main(%x: tensor<?x?x3xf32>, %y: tensor<?xf32>) -> tensor<*xf32> {
    %0 = "tf.AddV2"(%x, %y) : (tensor<?x?x3xf32>, tensor<?xf32>) -> tensor<*xf32>
    return %0 : tensor<*xf32>
  }
}
