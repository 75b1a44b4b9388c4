// RUN: tflc opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{use of undeclared SSA value name '%x'}}
  "my.op"(%x) : (i32) -> ()
}

// -----

func.func @f(%x: tensor<2xf32>) {
  "my.op"(%x) : (tensor<3xf32>) -> ()  // expected-error {{has the type tensor<2xf32>, but is used as tensor<3xf32>}}
}

// -----

func.func @f(%x: tensor<f32>) -> tensor<i32> {
  return %x : tensor<f32>
  // expected-error @above {{but it is declared (tensor<f32>) -> tensor<i32>}}
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error-re @below {{'tf.AddV2' op expected {{[0-9]}} operands, but found 1}}
  %0 = "tf.AddV2"(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<f32>, %y: tensor<i32>) {
  // expected-error @+1 {{operand 1 is int32, where float32 is expected}}
  %0 = "tf.AddV2"(%x, %y) : (tensor<f32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<*xf32>) {
  // expected-error @+1 {{'tf.Conv2D' op requires attribute 'strides'}}
  %0 = "tf.Conv2D"(%x, %x) {padding = "SAME"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{attribute 'fused_activation_function' must be one of NONE, RELU}}
  %0 = tfl.add %x, %x {fused_activation_function = "GELU"} : tensor<f32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{'nowhere' does not reference a valid function}}
  call @nowhere() : () -> ()
  return
}

// -----

// expected-error @+1 {{expects its region to end in 'func.return'}}
func.func @f() {
  "my.op"() : () -> ()
}

// -----

func.func private @f()
// expected-error @+1 {{redefinition of symbol named 'f'}}
func.func private @f()

// -----

// expected-error @+1 {{these elements do not have the shape [3]}}
"my.op"() {value = dense<[1, 2]> : tensor<3xi32>} : () -> ()

// -----

// expected-error @+1 {{expected elements of type int8, within its range}}
"my.op"() {value = dense<300> : tensor<3xi8>} : () -> ()

// -----

// expected-error @+1 {{there are 2 elements, where the type has 3}}
"my.op"() {value = dense<"0x0102"> : tensor<3xi8>} : () -> ()

// -----

// expected-error @+1 {{is past the limit of 2 GiB}}
"my.op"() {value = dense<0.0> : tensor<100000x100000xf32>} : () -> ()

// -----

// expected-error @+1 {{this type has 2 scales, which do not fit its axis 0}}
"my.op"() : () -> tensor<3x!quant.uniform<i8:f32:0, {1.0, 2.0}>>

// -----

func.func @f() {
  // expected-error @+1 {{regions of several blocks are not supported}}
  "cf.br"()[^next] : () -> ()
^next:
  return
}

// -----

// expected-error @+1 {{custom op 'my.op' is unknown; print it with --mlir-print-op-generic}}
my.op 1, 2
