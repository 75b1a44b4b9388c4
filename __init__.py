"""Convert TensorFlow models to TFLite and MLIR."""
