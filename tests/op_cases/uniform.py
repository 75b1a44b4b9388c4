TESTED_ELSEWHERE = [  # in test_stablehlo_quantized.py
    "UniformQuantize", "UniformDequantize", "UniformRequantize", "UniformQuantizedAdd", "UniformQuantizedClipByValue",
    "UniformQuantizedDot", "UniformQuantizedDotHybrid", "UniformQuantizedConvolution",
    "UniformQuantizedConvolutionHybrid",
]  # fmt: skip
CASES = []
