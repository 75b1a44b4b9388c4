"""The benchmark's models. Each is a folder that holds `saved_model/` and TensorFlow's answer, `io.npz`."""

# A model's name, and the module here whose `export` makes it. Smallest first.
FAMILIES = {
    "perceptron": "untrained",
    "lstm": "untrained",
    "chain": "plain",
    "mobilenet_v3_small": "timm",
    "mobilenet_v2": "untrained",
    "efficientnet_b0": "timm",
    "efficientnet_b0_nchw": "timm",
    "efficientnet_v2_b0": "untrained",
    "densenet121": "untrained",
    "resnet50": "untrained",
    "convnext_tiny": "untrained",
    "distilbert": "hugging_face",
    "distilgpt2": "hugging_face",
    "vit": "hugging_face",
}

# Gigabytes of weights, for the benchmark of memory.
LARGE = {"matrices_16": "plain", "matrices_38": "plain"}

SIGNATURE = "serving_default"
