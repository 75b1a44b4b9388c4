"""Paths that are nearly right, and text as editors save it."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import interface, old_graph, op_names, read, refusal, v1


@pytest.fixture(scope="module")
def graph_def():
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [1, 3], "x")
        step = lambda i, a: (i + 1, v1.cond(i > 0, lambda: tf.matmul(a, np.eye(3, dtype="f")), lambda: a))  # noqa: E731
        tf.identity(v1.while_loop(lambda i, _: i < 2, step, [0, x])[1], "y")
    return graph.as_graph_def()


def test_a_path_one_level_off_names_the_right_one(tmp_path):
    model = tmp_path / "export" / "1"
    (model / "variables").mkdir(parents=True)
    (model / "saved_model.pb").touch()
    for near in (tmp_path, model.parent, model / "variables"):
        assert f"give {str(model)!r}" in refusal(near)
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
