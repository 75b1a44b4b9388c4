"""Files that are not what they should be, and text as editors save it."""

import gzip
import io
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from graphs import interface, old_graph, op_names, read, refusal, v1
from tflc.converter.errors import ModelError


@pytest.fixture(scope="module")
def graph_def():
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [1, 3], "x")
        step = lambda i, a: (i + 1, v1.cond(i > 0, lambda: tf.matmul(a, np.eye(3, dtype="f")), lambda: a))  # noqa: E731
        tf.identity(v1.while_loop(lambda i, _: i < 2, step, [0, x])[1], "y")
    return graph.as_graph_def()


def zipped(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("saved_model.pb", b"", "is empty"),
        ("saved_model.pb", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        ("saved_model.cpb", b"\x83\xaf", "chunked"),
        ("model.pb", bytes(range(256)), "not a SavedModel or a GraphDef"),
        ("model.pb", b"just some words", "not a SavedModel or a GraphDef"),
        ("model.pbtxt", b'node { name: "x" op: ', "cannot be parsed"),
        ("model.pb", b"<!DOCTYPE html>", "web page"),
        ("model.pb", b"\x1c\0\0\0TFL3", "already a TFLite model"),
        ("model.pb", b"\x08\x07\x12\x07pytorch", "ONNX"),
        ("model.pt", zipped("model/data.pkl"), "PyTorch"),
        ("model.zip", zipped("saved_model.pb"), "archive"),
        ("model.keras", zipped("config.json")[:40], "truncated"),
        ("model.tgz", gzip.compress(b"", mtime=0), "archive"),
        ("checkpoint", b'model_checkpoint_path: "model"\n', "holds no graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path / name)
    assert name in message and words in message


def test_a_path_one_level_off_names_the_right_one(tmp_path):
    model = tmp_path / "export" / "1"
    (model / "variables").mkdir(parents=True)
    (model / "saved_model.pb").touch()
    for near in (tmp_path, model.parent, model / "variables"):
        assert f"Use {model}" in refusal(near)
    assert "does not exist" in refusal(tmp_path / "nowhere")


def test_text_and_binary_are_told_by_content(graph_def, tmp_path):
    forms = {
        "binary.pbtxt": graph_def.SerializeToString(),
        "text.pb": str(graph_def).encode(),
        "windows.pbtxt": f"\ufeff\n# saved by an editor\n  {graph_def}\n\n".replace("\n", " \r\n").encode(),
    }
    sources = []
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        sources.append(read(tmp_path / name))
    assert all((interface(each), op_names(each)) == (interface(sources[0]), op_names(sources[0])) for each in sources)


def test_a_mutated_graph_is_read_or_refused(graph_def, tmp_path):
    content, generator, refused = graph_def.SerializeToString(deterministic=True), np.random.default_rng(0), 0
    for attempt in range(400):
        mutated = bytearray(content)
        place = generator.integers(len(content))
        mutated[place] ^= 1 << generator.integers(8)
        (tmp_path / "model.pb").write_bytes(mutated if attempt % 10 else content[:place])
        try:
            read(tmp_path / "model.pb")
        except ModelError:
            refused += 1
    assert 100 < refused < 400
