// RUN: tflc opt %s --tf-strip-saved-module-metadata | filecheck %s --check-prefix=SAVED
// RUN: tflc opt %s --tf-strip-tf-attributes | filecheck %s --check-prefix=TF
// RUN: tflc opt %s --strip-attributes | filecheck %s --check-prefix=OURS
// ORACLE: tensorflow tf-strip-saved-module-metadata
// ORACLE: tensorflow tf-strip-tf-attributes

// SAVED: module attributes {my.note = 1 : i32, tf.versions
// SAVED-NEXT: @f(%arg0: tensor<f32> {my.shape = #tf_type.shape<2>, tf._user_specified_name = "x"}) -> tensor<f32> attributes {my.list
// SAVED-NOT: tf_saved_model

// TF: module attributes {my.note = 1 : i32} {
// TF-NEXT: @f(%arg0: tensor<f32>) -> tensor<f32> attributes {my.list = [#tf_type.shape<2>], my.type = !tf_type.string} {
// TF-NEXT: {_class = ["loc:@x"], device = "/CPU:0"}

// OURS: module attributes {tf_saved_model.semantics} {
// OURS: "tf.Sin"(%arg0) : (
module attributes {my.note = 1 : i32, tf.versions = {producer = 888 : i32}, tf_saved_model.semantics} {
  func.func @f(%x: tensor<f32> {my.shape = #tf_type.shape<2>, tf._user_specified_name = "x", tf_saved_model.index_path = ["x"]})
      -> (tensor<f32> {tf_saved_model.index_path = []})
      attributes {my.list = [#tf_type.shape<2>], my.type = !tf_type.string, tf.signature.is_stateful, tf_saved_model.exported_names = ["f"]} {
    %0 = "tf.Sin"(%x) {_class = ["loc:@x"], device = "/CPU:0"} : (tensor<f32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
