"""Full-integer quantization. docs/int8.md follows a model through these modules."""
