"""Trained ImageNet classifiers, written in plain TensorFlow over timm's published weights.

Batch norms are left unfolded, as a training framework exports them. A name ending in `_nchw` has a channels-first
input and a transpose pair around each convolution, as models that came through ONNX do.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from .photos import photos

Layer = Callable[[tf.Tensor], tf.Tensor]


class Layers:
    """TensorFlow layers over one checkpoint's weights, addressed by parameter name."""

    def __init__(self, repo: str, nchw: bool) -> None:
        self.nchw = nchw
        self.weights: dict[str, tf.Variable] = {}
        for name, value in load_file(hf_hub_download(repo, "model.safetensors")).items():
            if value.ndim == 4:
                depthwise = "conv_dw" in name
                value = value.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
            if value.dtype == np.float32:
                self.weights[name] = tf.Variable(value, name=name)

    def has(self, name: str) -> bool:
        return f"{name}.weight" in self.weights

    def channels_last(self, fn: Layer, x: tf.Tensor) -> tf.Tensor:
        if not self.nchw:
            return fn(x)
        return tf.transpose(fn(tf.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])

    def conv(self, x: tf.Tensor, name: str, stride: int = 1) -> tf.Tensor:
        kernel = self.weights[f"{name}.weight"]
        op = tf.nn.depthwise_conv2d if "conv_dw" in name else tf.nn.conv2d
        pad = kernel.shape[0] // 2

        def apply(x: tf.Tensor) -> tf.Tensor:
            if pad:
                x = tf.pad(x, [[0, 0], [pad, pad], [pad, pad], [0, 0]])
            x = op(x, kernel, [1, stride, stride, 1], "VALID")
            return x + self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else x

        return self.channels_last(apply, x)

    def norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        parts = ("running_mean", "running_var", "bias", "weight")
        shape = [-1, 1, 1] if self.nchw else [-1]
        stats = [tf.reshape(self.weights[f"{name}.{p}"], shape) for p in parts]
        return tf.nn.batch_normalization(x, *stats, 1e-5)

    def pool(self, x: tf.Tensor, keepdims: bool = True) -> tf.Tensor:
        return tf.reduce_mean(x, [2, 3] if self.nchw else [1, 2], keepdims)

    def dense(self, x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.matmul(x, self.weights[f"{name}.weight"], transpose_b=True) + self.weights[f"{name}.bias"]


def inverted_residual_stages(
    net: Layers, x: tf.Tensor, strides: list[int], activations: list[Layer], se_activation: Layer, se_gate: Layer
) -> tf.Tensor:
    for stage, (stride, act) in enumerate(zip(strides, activations, strict=True)):
        index = 0
        while net.has((block := f"blocks.{stage}.{index}") + ".conv_dw"):
            step, expands, y = (1 if index else stride), net.has(f"{block}.conv_pwl"), x
            norms = iter(f"{block}.bn{n}" for n in (1, 2, 3))
            if expands:
                y = act(net.norm(net.conv(y, f"{block}.conv_pw"), next(norms)))
            y = act(net.norm(net.conv(y, f"{block}.conv_dw", step), next(norms)))
            if net.has(f"{block}.se.conv_reduce"):
                squeezed = se_activation(net.conv(net.pool(y), f"{block}.se.conv_reduce"))
                y = y * se_gate(net.conv(squeezed, f"{block}.se.conv_expand"))
            y = net.norm(net.conv(y, block + (".conv_pwl" if expands else ".conv_pw")), next(norms))
            x = x + y if y.shape[1:] == x.shape[1:] else y
            index += 1
    return x


def mobilenet_v3_small(net: Layers, x: tf.Tensor) -> tf.Tensor:
    def gate(x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu6(x + 3.0) * (1.0 / 6.0)

    def hard_swish(x: tf.Tensor) -> tf.Tensor:
        return x * gate(x)

    x = hard_swish(net.norm(net.conv(x, "conv_stem", 2), "bn1"))
    acts = [tf.nn.relu] * 2 + [hard_swish] * 3
    x = inverted_residual_stages(net, x, [2, 2, 2, 1, 2], acts, tf.nn.relu, gate)
    x = hard_swish(net.norm(net.conv(x, "blocks.5.0.conv"), "blocks.5.0.bn1"))
    x = hard_swish(net.conv(net.pool(x), "conv_head"))
    return net.dense(tf.reshape(x, [-1, 1024]), "classifier")


def efficientnet_b0(net: Layers, x: tf.Tensor) -> tf.Tensor:
    silu = tf.nn.silu
    x = silu(net.norm(net.conv(x, "conv_stem", 2), "bn1"))
    x = inverted_residual_stages(net, x, [1, 2, 2, 2, 1, 2, 1], [silu] * 7, silu, tf.sigmoid)
    x = silu(net.norm(net.conv(x, "conv_head"), "bn2"))
    return net.dense(net.pool(x, keepdims=False), "classifier")


MODELS = {
    "mobilenet_v3_small": ("timm/mobilenetv3_small_100.lamb_in1k", mobilenet_v3_small),
    "efficientnet_b0": ("timm/efficientnet_b0.ra_in1k", efficientnet_b0),
}


def export(name: str, path: Path) -> dict[str, np.ndarray]:
    nchw = name.endswith("_nchw")
    repo, forward = MODELS[name.removesuffix("_nchw")]
    net = Layers(repo, nchw)
    images = (photos(2) - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    if nchw:
        images = np.ascontiguousarray(images.transpose(0, 3, 1, 2))
    module = tf.Module()
    module.weights = list(net.weights.values())
    serve = tf.function(lambda image: {"logits": forward(net, image)}, autograph=False)
    signature = serve.get_concrete_function(tf.TensorSpec([None, *images.shape[1:]], tf.float32, "image"))
    tf.saved_model.save(module, str(path), signatures=signature)
    return {"image": images}
