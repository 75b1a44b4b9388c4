// RUN: tflc opt %s --split-input-file --verify-diagnostics --tf-saved-model-convert-session-initializer-to-function | filecheck %s
// ORACLE: tensorflow tf-saved-model-convert-session-initializer-to-function

// CHECK-NOT: "tf_saved_model.session_initializer"
// CHECK: func.func @session_initializer() attributes {tf_saved_model.exported_names = ["session_initializer"]}
// CHECK-NEXT: call @restore()
// CHECK-NEXT: call @fill()
// CHECK: func.func private @fill() attributes {tf_saved_model.initializer_type = "init_op"}
// CHECK: func.func private @restore() attributes {tf_saved_model.initializer_type = "restore_op"}
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@restore, @fill]} : () -> ()
  func.func @fill() attributes {tf_saved_model.exported_names = ["__fill"], tf_saved_model.initializer_type = "init_op"} {
    "tf.Fills"() : () -> ()
    return
  }
  func.func @restore() attributes {tf_saved_model.exported_names = ["__restore"], tf_saved_model.initializer_type = "restore_op"} {
    "tf.Restores"() : () -> ()
    return
  }
}

// -----

// CHECK: func.func @session_initializer()
// CHECK-NEXT: return
// CHECK: func.func @reads_a_file
// expected-warning @unknown {{'reads_a_file' has arguments}}
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@reads_a_file]} : () -> ()
  "tf_saved_model.asset"() {filename = "words.txt", sym_name = "words"} : () -> ()
  func.func @reads_a_file(%file: tensor<!tf_type.string> {tf_saved_model.bound_input = @words}) attributes {tf_saved_model.exported_names = ["__fill"]} {
    "tf.Fills"(%file) : (tensor<!tf_type.string>) -> ()
    return
  }
}

// -----

// CHECK-NOT: session_initializer
// CHECK: @has_none
func.func @has_none() {
  return
}
