"""Trained transformers from Hugging Face, saved from Keras 2. Batch size and sequence length are left unknown."""

from pathlib import Path

import numpy as np
import tensorflow as tf
import transformers

from .photos import photos

MODELS = {
    "distilbert": (
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        transformers.TFAutoModelForSequenceClassification,
    ),
    "distilgpt2": ("distilbert/distilgpt2", transformers.TFAutoModelForCausalLM),
    "vit": ("google/vit-base-patch16-224", transformers.TFAutoModelForImageClassification),
}

# Of unequal lengths, so that the attention mask matters.
SENTENCES = [
    "The film starts slowly, but its last hour is warm, funny and a joy to watch from one scene to the next.",
    "A dull story, badly told.",
]


def tokenize(repo: str) -> dict[str, np.ndarray]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokens = tokenizer(SENTENCES, padding=True, return_tensors="np")
    return {key: value.astype(np.int32) for key, value in tokens.items()}


def export(name: str, path: Path) -> dict[str, np.ndarray]:
    repo, model_class = MODELS[name]
    model = model_class.from_pretrained(repo, use_safetensors=True)
    if model.main_input_name == "pixel_values":
        inputs = {"pixel_values": np.ascontiguousarray(photos(2).transpose(0, 3, 1, 2)) * 2 - 1}
    else:
        inputs = tokenize(repo)
    serve = tf.function(lambda features: {"logits": model(features).logits})
    signature = serve.get_concrete_function({key: model.input_signature[key] for key in inputs})
    tf.saved_model.save(model, str(path), signatures=signature)
    return inputs
